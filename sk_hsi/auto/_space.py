"""A space of pipelines as plain data, which a TOML file can hold."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from math import prod
from pathlib import Path
from typing import Any

from imblearn.pipeline import Pipeline

from .._utils._files import PathLike, brief
from ._space_steps import (
    LAST_STAGES,
    MAX_CHOICES,
    Choice,
    check_count,
    check_name,
    options,
    stage_choices,
)

FORMAT = 1
MAX_BYTES = 2**20
MAX_DEPTH = 12
# The time to parse a dotted key grows with the square of its depth, so deep ones are refused first.
DEEP_KEY = re.compile(
    rb"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){%d}""" % (MAX_DEPTH + 1)
)
MAX_PIPELINES = 50
MAX_STAGES = 20
MAX_CANDIDATES = 1000
STAGE_NAME = re.compile(r"[A-Za-z](_?[A-Za-z0-9]){0,39}")
DIAGNOSED = "diagnosed_"
# The columns of a leaderboard. Those of the stages go after the third.
COLUMNS = ["rank", "score", "spread", "seconds", "error"]
SAMPLE = "Give a number of trials or a timeout, and Optuna will sample it."

# The alternatives for each stage of one kind of pipeline.
Branch = dict[str, list[Choice]]


def _for_values(objects: bool, spectral: list[Any]) -> list[dict[str, Any]]:
    def ending(regressor: str) -> Any:
        return {"step": "ObjectMean", "estimator": regressor} if objects else regressor

    first = {"objects": "ObjectFinder"} if objects else {}
    return [
        {**first, "spectral": ["none", *spectral], "regressor": ending("PLSRegressor")},
        {**first, "regressor": ending("SpectralRegressor")},
    ]


def default_space(
    images: bool = True, objects: bool = False, values: bool = False
) -> dict[str, Any]:
    """Return the space that `holdout_search` tries unless it is given another.

    Plain classifiers come first, so that doing nothing wins a tie.

    Parameters
    ----------
    images : bool, default=True
        False gives the space for a table of spectra, which has pixelwise steps only.
    objects : bool, default=False
        True gives the space for objects of one class each: models of their mean spectra, and
        votes of their pixels.
    values : bool, default=False
        True gives a space of regressors.

    Returns
    -------
    dict
        As from `read_space`.

    Examples
    --------
    >>> from sk_hsi import default_space
    >>> default_space()["pipeline"][2]
    {'diagnosis': [False, True], 'classifier': 'SpectralSpatialClassifier'}
    """
    plain = {"classifier": ["PLSDAClassifier", {"step": "ForestClassifier", "splitter": "random"}]}
    svm = {"scale": "StandardScaler", "classifier": {"step": "SVMClassifier", "C": [10, 100]}}
    spectral = ["SNV", {"step": "SavitzkyGolay", "deriv": 1}]
    endings: list[dict[str, Any]] = [plain, svm]
    pipelines: list[dict[str, Any]]
    if values:
        pipelines = _for_values(objects, spectral)
    elif objects:
        lda = {"step": "LinearDiscriminantAnalysis", "solver": "lsqr", "shrinkage": "auto"}
        linear = [{"step": "ObjectMean", "estimator": [lda, "PLSDAClassifier"]}]
        linear.append({"step": "ObjectVote", "estimator": [lda]})
        kernel = {"step": "SVMClassifier", "C": 10}
        pooled = [{"step": step, "estimator": kernel} for step in ("ObjectMean", "ObjectVote")]
        finder = {"objects": "ObjectFinder"}
        pipelines = [
            {**finder, "spectral": ["none", *spectral], "classifier": linear},
            {**finder, "spectral": ["none", "SNV"], **svm, "classifier": pooled},
        ]
    elif images:
        endings.append({"classifier": "SpectralSpatialClassifier"})
        pipelines = [{"diagnosis": [False, True], **ending} for ending in endings]
        pipelines.append({"spectral": spectral, **svm})
    else:
        pipelines = [{"spectral": ["none", *spectral], **ending} for ending in endings]
    return {"format": FORMAT, "pipeline": pipelines}


def _check_depth(value: Any, depth: int = 0) -> None:
    if isinstance(value, Mapping | list):
        check_count(depth, MAX_DEPTH, "levels of nesting")
        for inner in value.values() if isinstance(value, Mapping) else value:
            _check_depth(inner, depth + 1)


def _check_stage(name: str, table: Mapping[str, Any]) -> None:
    # Stages take any name, so only a name close to that of a missing key counts as a misspelling.
    keys = ("diagnosis",) if _last_stage(table) in table else ("diagnosis", *LAST_STAGES)
    if get_close_matches(name, set(keys) - set(table), 1, 0.8):
        check_name(name, keys, "a key of a pipeline")
    if not STAGE_NAME.fullmatch(name):
        raise ValueError(f"{name[:60]!r} cannot name a stage: use up to 40 letters, digits or _.")
    if name.startswith(DIAGNOSED) or name in COLUMNS or hasattr(Pipeline([]), name):
        raise ValueError(f"The name {name!r} is taken; call the stage something else.")


def _last_stage(table: Mapping[str, Any]) -> str:
    # Beside a classifier, "regressor" is a stage's name like any other.
    return "regressor" if "regressor" in table and "classifier" not in table else "classifier"


def last_stage(space: Mapping[str, Any]) -> str:
    """Return "classifier" or "regressor", whichever all the pipelines of a space end in."""
    name, *others = {_last_stage(table) for table in _pipelines(space)}
    if others:
        raise ValueError("Some pipelines end in a classifier and some in a regressor.")
    return name


def _branch(table: Mapping[str, Any], seed: int) -> Branch:
    last = _last_stage(table)
    stages = [name for name in table if name not in ("diagnosis", last)]
    check_count(len(stages) + 1, MAX_STAGES, "stages in a pipeline")
    for name in stages:
        _check_stage(name, table)
    if last not in table:
        raise ValueError(
            'A pipeline needs a classifier, as in classifier = "PLSDAClassifier", or a regressor, '
            'as in regressor = "PLSRegressor".'
        )
    branch = {}
    for name in (*stages, last):
        try:
            branch[name] = stage_choices(table[name], last if name == last else None, seed)
        except ValueError as error:
            raise ValueError(f"In the stage {name!r}: {error}") from None
        check_count(sum(map(len, branch.values())), MAX_CHOICES, "choices in a pipeline")
    return branch


def _pipelines(space: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    _check_depth(space)
    if space.get("format", FORMAT) != FORMAT:
        raise ValueError(f"It is not in format {FORMAT}, the only one that this sk_hsi reads.")
    for key in space:
        check_name(key, ("format", "pipeline"), "a key of a space")
    tables = options(space.get("pipeline"), "pipeline")
    if not all(isinstance(table, Mapping) for table in tables):
        raise ValueError("A space needs one or more [[pipeline]] tables.")
    check_count(len(tables), MAX_PIPELINES, "pipelines")
    return tables


def _diagnosis_flags(table: Mapping[str, Any]) -> list[bool]:
    flags = options(table.get("diagnosis", False), "diagnosis")
    if not all(isinstance(flag, bool) for flag in flags):
        raise ValueError("diagnosis is true, false or [false, true].")
    return flags


def wants_diagnosis(space: Mapping[str, Any]) -> bool:
    """Tell whether any pipeline starts with the diagnosis's steps."""
    return any(any(_diagnosis_flags(table)) for table in _pipelines(space))


def expand(
    space: Mapping[str, Any], diagnosed: Sequence[tuple[str, Any]] = (), seed: int = 0
) -> tuple[Pipeline, list[Branch]]:
    """Return a pipeline with every stage, and branches that each set all of them."""
    prefix = {f"{DIAGNOSED}{name}": [Choice(step, {})] for name, step in diagnosed}
    branches: list[Branch] = []
    order: TopologicalSorter[str] = TopologicalSorter()
    n_choices, last = 0, last_stage(space)
    for table in _pipelines(space):
        branch = _branch(table, seed)
        n_choices += sum(map(len, branch.values()))
        check_count(n_choices, MAX_CHOICES, "choices")
        flags = _diagnosis_flags(table)
        # A diagnosis that finds nothing adds no candidate.
        for with_diagnosis in dict.fromkeys(flags) if prefix else [False]:
            branches.append(prefix | branch if with_diagnosis else branch)
        for earlier, later in pairwise(branch):
            order.add(later, earlier)
    try:
        stages = [*prefix, *(list(order.static_order()) or [last])]
    except CycleError as error:
        names = " and ".join(sorted(set(error.args[1])))
        raise ValueError(f"The stages {names} must keep one order in all pipelines.") from None
    skipped = [Choice("passthrough", {})]
    branches = [{name: branch.get(name, skipped) for name in stages} for branch in branches]
    return Pipeline([(name, first[0].step) for name, first in branches[0].items()]), branches


def as_grid(branches: Sequence[Branch]) -> list[dict[str, list[Any]]]:
    """Return the grid of a space that can be tried in full."""
    if any(choice.ranges for branch in branches for stage in branch.values() for choice in stage):
        raise ValueError(f"A space with a range cannot be tried in full. {SAMPLE}")
    if (count := sum(prod(map(len, branch.values())) for branch in branches)) > MAX_CANDIDATES:
        raise ValueError(
            f"The space has {count:,} candidates, and at most {MAX_CANDIDATES:,} are tried in "
            f"full. {SAMPLE}"
        )
    return [{name: [c.step for c in stage] for name, stage in b.items()} for b in branches]


def as_distributions(branches: Sequence[Branch]) -> list[dict[str, list[Any]]]:
    """Return the space for Optuna to sample."""

    def entry(choice: Choice) -> Any:
        own = {name: span.distribution() for name, span in choice.ranges.items()}
        return (choice.step, own) if own else choice.step

    return [{name: [*map(entry, stage)] for name, stage in branch.items()} for branch in branches]


def read_space(path: PathLike) -> dict[str, Any]:
    r"""Read and check a space of pipelines from a TOML file. No code in it is run.

    Parameters
    ----------
    path : path

    Returns
    -------
    dict
        The file's tables, for `holdout_search`.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from sk_hsi import read_space
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "space.toml")
    ...     _ = path.write_text('[[pipeline]]\nclassifier = "SVMClasifier"')
    ...     read_space(path)
    Traceback (most recent call last):
    ValueError: ... 'SVMClasifier' is not a step here. Did you mean 'SVMClassifier'?
    """
    with Path(path).expanduser().open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    try:
        check_count(len(content), MAX_BYTES, "bytes")
        if DEEP_KEY.search(content):
            raise RecursionError
        space = tomllib.loads(content.decode("utf-8-sig"))
        expand(space)
    except RecursionError:
        cause = f"There are more than {MAX_DEPTH} levels of nesting."
        raise ValueError(f"Cannot use the space {path}. {cause}") from None
    except ValueError as error:
        raise ValueError(f"Cannot use the space {path}. {brief(error)}") from None
    return space
