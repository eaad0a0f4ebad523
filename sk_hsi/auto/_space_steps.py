"""The steps that a search space may name, and how each is made from plain data."""

from collections.abc import Collection, Mapping
from difflib import get_close_matches
from importlib import import_module
from inspect import signature
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import loguniform, uniform
from sklearn.base import is_classifier, is_regressor

from ..core import Pixelwise

# Stored spaces rely on these names: add to them, and take none away.
STEP_NAMES = {
    "sk_hsi": """
        DeadPixelRepair SpikeRemover BackgroundRemover ExposureFilter RXDOutlierRemover
        SOSOutlierRemover COPODOutlierRemover DropRows SNV MSC SavitzkyGolay WaveletDenoiser
        ContinuumRemover BandSelector SpectralIndex MNF MNFDenoiser ICA NWFE LandmarkIsomap
        SpectralDivision SRDBinner SSSWBinner ComponentSelector ImportanceSelector
        MorphologicalProfile EdgePreservingFilter ForestClassifier SVMClassifier PLSDAClassifier
        PLSRegressor SpectralRegressor Absorbance EMSC
        SpectralAngleClassifier SpectralMLPClassifier SpectralCNNClassifier PatchCNNClassifier
        SpatialSmoother ObjectVote ObjectMean SpectralSpatialClassifier
        OpenSetClassifier WavelengthSelector
        SpectralResampler LinearUnmixer
        ObjectFinder
    """,
    "sklearn.decomposition": "PCA",
    "sklearn.discriminant_analysis": "LinearDiscriminantAnalysis",
    "sklearn.linear_model": "LogisticRegression Ridge",
    "sklearn.naive_bayes": "GaussianNB",
    "sklearn.neighbors": "KNeighborsClassifier",
    "sklearn.preprocessing": "StandardScaler",
    "sklearn.svm": "SVR",
}
STEPS = {name: module for module, names in STEP_NAMES.items() for name in names.split()}
NOTHING = "none"
# The names that the last stage may have, with the test of a step that belongs there.
LAST_STAGES = {"classifier": is_classifier, "regressor": is_regressor}
INNER_STEPS = ("estimator", "reducer", "detector")
# A space may not set these, which concern how a search runs and prints.
EXCLUDED_PARAMETERS = {"n_jobs", "verbose", "copy", "image_shape"}
MAX_CHOICES = 1000


class Range(NamedTuple):
    """The numbers that a parameter may take; whole ones if both ends are."""

    low: float
    high: float
    log: bool = False

    def distribution(self) -> Any:
        """Return the range in a form that `OptunaPipelineSearchCV` takes."""
        if not (isinstance(self.low, int) and isinstance(self.high, int)):
            low, high = self.low, self.high
            return loguniform(low, high) if self.log else uniform(low, high - low)
        if self.log:
            return np.unique(np.geomspace(self.low, self.high, 100).round().astype(int)).tolist()
        return range(self.low, self.high + 1)


class Choice(NamedTuple):
    """An unfitted step or "passthrough", and the ranges of the parameters that are left open."""

    step: Any
    ranges: dict[str, Range]


def check_name(name: Any, known: Collection[str], what: str) -> None:
    """Refuse a name that is not known, and suggest the one that was meant."""
    if isinstance(name, str) and name in known:
        return
    given, folded = str(name)[:60], {one.lower(): one for one in known}
    close = get_close_matches(given.lower(), folded, 1, 0.7)
    close = close or [one for one in folded if given and one.startswith(given.lower())]
    listed = f"There are: {', '.join(known)}." if known else "There are none."
    hint = f"Did you mean {folded[close[0]]!r}?" if close else listed
    raise ValueError(f"{given!r} is not {what}. {hint}")


def check_count(count: int, limit: int, what: str) -> None:
    """Refuse a number that is past its limit."""
    if count > limit:
        raise ValueError(f"There are more than {limit:,} {what}.")


def options(value: Any, where: str) -> list[Any]:
    """Read a list as alternatives, and anything else as the only one."""
    if value == []:
        raise ValueError(f"{where} is an empty list, which leaves nothing to try.")
    return value if isinstance(value, list) else [value]


def _range(table: Mapping[str, Any], where: str) -> Range:
    for key in table:
        check_name(key, (*Range._fields, "step"), f"a key of {where}")
    low: Any = table.get("low")
    high: Any = table.get("high")
    log = table.get("log", False)
    numbers = all(type(end) in (int, float) and abs(end) < 2**53 for end in (low, high))
    if not numbers or not isinstance(log, bool) or low >= high or (log and low <= 0):
        raise ValueError(f"The range of {where} needs numbers low < high, above 0 if log = true.")
    return Range(low, high, log)


def _values(value: Any, default: Any, where: str, seed: int) -> list[Any]:
    """Return what one parameter may be: plain values, ranges, or the choices of an inner step."""
    found: list[Any] = []
    for option in options(value, where):
        if isinstance(option, Mapping):
            found += _make_steps(option, seed) if "step" in option else [_range(option, where)]
        elif option == NOTHING:  # TOML has no null.
            found.append(None)
        elif where.endswith(INNER_STEPS):
            found += _make_steps(option, seed)
        elif (
            isinstance(default, tuple) and isinstance(value, list) and not isinstance(option, list)
        ):
            raise ValueError(f"A list gives alternatives, so write {where} as [[...]].")
        else:
            found.append(option)
        check_count(len(found), MAX_CHOICES, f"choices of {where}")
    return found


def _assemble(kind: type, given: dict[str, Any]) -> Choice:
    """Make one step, and check its parameters at both ends of their ranges."""
    ranges = {name: value for name, value in given.items() if isinstance(value, Range)}
    for name, value in given.items():
        if isinstance(value, Choice):
            given[name] = value.step
            ranges |= {f"{name}__{inner}": span for inner, span in value.ranges.items()}
    fixed = {name: value for name, value in given.items() if not isinstance(value, Range)}
    if hasattr(kind, "_parameter_constraints"):
        for end in ("low", "high"):
            ends = {name: getattr(given[name], end) for name in given.keys() - fixed}
            kind(**fixed, **ends)._validate_params()
    return Choice(kind(**fixed), ranges)


def _make_steps(entry: Any, seed: int) -> list[Choice]:
    """Return every step that a name, or a table of a name and parameters, stands for."""
    given = dict(entry) if isinstance(entry, Mapping) else {"step": entry}
    if "step" not in given:
        close = get_close_matches("step", given, 1)
        hint = f" Did you mean 'step' for {close[0]!r}?" if close else ""
        raise ValueError(f'A table needs a step, as in {{ step = "SNV" }}.{hint}')
    name = given.pop("step")
    check_name(name, STEPS, "a step")
    kind = getattr(import_module(STEPS[name]), name)
    known = {k: p for k, p in signature(kind).parameters.items() if k not in EXCLUDED_PARAMETERS}
    values = {"random_state": [seed]} if "random_state" in known else {}
    count = 1
    for key, value in given.items():
        check_name(key, known, f"a parameter of {name}")
        values[key] = _values(value, known[key].default, f"{name}'s {key}", seed)
        count *= len(values[key])
        check_count(count, MAX_CHOICES, f"choices of {name}")
    if missing := [k for k, p in known.items() if p.default is p.empty and k not in given]:
        raise ValueError(f"{name} needs {missing[0]}.")
    return [_assemble(kind, dict(zip(values, v, strict=True))) for v in product(*values.values())]


def _last_stage_of(step: Any) -> str | None:
    return next((name for name, belongs in LAST_STAGES.items() if belongs(step)), None)


def _wrap_stock_step(choice: Choice) -> Choice:
    """Wrap a stock transformer, so that it may stand anywhere in a pipeline."""
    step, ranges = choice
    if _last_stage_of(step) or STEPS[type(step).__name__] == "sk_hsi":
        return choice
    return Choice(Pixelwise(step), {f"transformer__{name}": span for name, span in ranges.items()})


def stage_choices(value: Any, last: str | None, seed: int) -> list[Choice]:
    """Return the alternatives for one stage of a pipeline. ``last`` is its name, if it is last."""
    choices = []
    for entry in options(value, "It"):
        if isinstance(entry, str):
            check_name(entry, STEPS if last else [*STEPS, NOTHING], "a step here")
        if entry == NOTHING:
            choices.append(Choice("passthrough", {}))
            continue
        made = _make_steps(entry, seed)
        step = made[0].step
        if (own := _last_stage_of(step)) != last:
            fault = f"is no {last}" if last else f"belongs in the stage {own!r}"
            raise ValueError(f"{type(step).__name__} {fault}.")
        choices += map(_wrap_stock_step, made)
        check_count(len(choices), MAX_CHOICES, "choices")
    return choices
