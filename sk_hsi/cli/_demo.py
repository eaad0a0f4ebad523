"""``sk-hsi demo``: a search and a map, on a damaged scene or on simulated trays."""

import textwrap
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np
from sklearn.base import clone

import sk_hsi as hsi

from .._utils._files import check_writable
from ..auto._space import DIAGNOSED
from ..core._blocks import Array
from ._output import console, say
from ._predict import predict
from ._search import search
from ._search_results import Data, output_paths, print_outcome, save_outcome

SEED = 0
BUFFER = 3
N_PRINTED = 5
DEFAULT_CLASSIFIER = "SpectralSpatialClassifier"
# Small, since each is trained 27 times in every fold.
FOREST = {
    "step": "ForestClassifier",
    "n_estimators": 24,
    "max_samples": 0.25,
    "min_samples_leaf": 3,
}
MLP = {"step": "SpectralMLPClassifier", "max_epochs": 12, "learning_rate": 0.003}


class Example(NamedTuple):
    """Undamaged images, how they are split, and the classifier after the study's pipelines."""

    title: str
    file_name: str
    cubes: list[Any]
    labels: list[Array]
    class_names: dict[int, str]
    groups: str
    what_is_measured: str
    classifier: dict[str, Any]
    classifier_name: str


def _pines() -> Example:
    scene = hsi.load_indian_pines()
    return Example(
        title="Indian Pines",
        file_name="damaged_indian_pines.tif",
        cubes=[scene.cube],
        labels=[scene.labels],
        class_names=scene.class_names,
        groups="block",
        what_is_measured=(
            f"The test pixels lie in square blocks of the scene, more than {BUFFER} pixels from "
            "any training pixel. A field can reach into both, so the scores measure how well the "
            "rest of a partly labelled scene is filled in. Expect less on new fields or scenes."
        ),
        classifier=FOREST,
        classifier_name="a small forest",
    )


def _potatoes() -> Example:
    made = hsi.make_potatoes(40, shape=(24, 20), n_bands=112, random_state=SEED)
    return Example(
        title="40 simulated potatoes",
        file_name="damaged_potato.tif",
        cubes=made.cubes,
        labels=made.labels,
        class_names=made.class_names,
        groups="image",
        what_is_measured="The test pixels lie on potatoes that the search never saw.",
        classifier=MLP,
        classifier_name="a small network",
    )


def _tell(*paragraphs: str) -> None:
    """Print paragraphs, broken between words to fit the terminal."""
    for paragraph in paragraphs:
        say(*textwrap.wrap(paragraph, min(console().width, 100), break_on_hyphens=False), "")


def _tested(outcome: "hsi.SearchOutcome", data: Data, number: int) -> "hsi.AccuracyReport":
    """Train a candidate on the search's rows, and test it on the held-out ones."""
    report = outcome.accuracy
    if number != outcome.search.best_index_:
        steps = outcome.search.cv_results_["params"][number]
        model = clone(outcome.search.estimator).set_params(**steps)
        split = [(outcome.train, outcome.test)]
        report = hsi.cross_val_report(model, data.X, data.y, cv=split, groups=data.groups)
    return cast("hsi.AccuracyReport", report)


def _findings(outcome: "hsi.SearchOutcome", data: Data, example: Example) -> list[str]:
    """Say what won, and how each classifier does on the held-out rows with and without cleaning."""
    board = outcome.leaderboard()
    cleaning = np.select(
        [(board.filter(like=DIAGNOSED) != "").any(axis=1), board["outliers"] != ""],
        ["the steps that the diagnosis chose", "the best of the study's 27 pipelines"],
        default="",
    )
    is_default = board["classifier"].str.startswith(DEFAULT_CLASSIFIER)
    classifier = np.where(is_default, "the default classifier", example.classifier_name)
    # The board is in the order of the folds' scores, so the held-out rows choose nothing.
    kinds = board.assign(classifier=classifier, cleaning=cleaning)[["classifier", "cleaning"]]
    kinds = kinds.drop_duplicates()
    scores = {
        (name, steps): _tested(outcome, data, number).overall_accuracy
        for number, name, steps in kinds.itertuples()
    }
    name, steps = kinds.iloc[0]
    winner = _tested(outcome, data, kinds.index[0])
    findings = [
        f"The winner is {name}, {f'after {steps}' if steps else 'with no cleaning'}. It gets "
        f"{winner.overall_accuracy:.1%} of the held-out pixels right."
    ]
    if (guess := winner.coordinates) is not None:
        findings[0] += (
            f" Copying the class of the nearest training pixel gets {guess.overall_accuracy:.1%}."
        )
    for name in kinds["classifier"].unique():
        alone = scores[name, ""]
        cleaned = [
            f"{score:.1%} after {steps} ({100 * (score - alone):+.1f} points)"
            for (own, steps), score in scores.items()
            if own == name and steps
        ]
        listed = ", and ".join([f"{alone:.1%} with no cleaning", *cleaned])
        findings.append(f"On those pixels, {name} gets {listed}.")
    return [*findings, example.what_is_measured]


def damaged_demo(potatoes: bool, level: str, output: Path) -> None:
    """Damage the images, search for the pipeline that copes best, and map the first image."""
    paths = output_paths(output, [])
    example = _potatoes() if potatoes else _pines()
    title = f"{example.title} with {level} simulated damage"
    _tell(
        f"{title}: noise, scatter, spikes and dead detector elements. The potato study's 27 "
        "cleaning pipelines compete with the steps that a diagnosis chooses, and with the default "
        "classifier. Searching..."
    )
    cubes = cast("list[hsi.Cube]", hsi.contaminate(example.cubes, level, random_state=SEED))
    X, y, groups = hsi.labelled_pixels(cubes, example.labels, example.groups)
    data = Data(X, y, groups, example.class_names, {}, [], None, "classes")
    space = hsi.preprocessing_space(example.classifier, background=potatoes)
    rivals = {"diagnosis": [False, True], "classifier": [example.classifier, DEFAULT_CLASSIFIER]}
    # First, so that doing nothing wins a tie.
    space["pipeline"].insert(0, rivals)
    outcome = hsi.holdout_search(
        X,
        y,
        space=space,
        objects=False,
        nested=False,
        buffer=BUFFER,
        class_names=data.class_names,
        random_state=SEED,
    )
    findings = _findings(outcome, data, example)
    save_outcome(replace(outcome, notes=[*findings, *outcome.notes]), data, paths, title, SEED)
    print_outcome(outcome, paths, N_PRINTED)

    hsi.write_cube(output / example.file_name, cubes[0])
    say("", f"The saved model, which was trained on all the labels, maps {example.file_name}:")
    predict(paths["model"], [output / example.file_name], output / "map.tif")
    say("")
    _tell(*findings)
    say(f"Open {paths['report']} and {output / 'map.png'}")


def tray_demo(output: Path) -> None:
    """Write simulated captures, search them, and sort new trays with the model."""
    check_writable(output)
    known, new = output / "simulated_trays", output / "simulated_new_trays"
    _tell(
        "A simulated camera scans 12 trays, each with one variety of almond. A sheet names the "
        "varieties, and nobody draws a mask. The spectra are invented, so the scores say nothing "
        "of real nuts."
    )
    hsi.make_trays(12, touching=0.3, folder=known, random_state=SEED)
    sheet = known / "sheet.csv"
    say(f"$ sk-hsi search {known} --sheet {sheet} --label variety --good nonpareil -o {output}")
    search(known, output=output, label="variety", good=["nonpareil"], sheet=sheet)

    counts: dict[str, Any] = {"n_objects": [12, 12, 0], "n_foreign": [3, 3, 0]}
    hsi.make_trays(3, mixed=True, touching=0.3, folder=new, random_state=SEED + 1, **counts)
    say("")
    _tell(
        f"Three new trays hold {sum(counts['n_objects'])} almonds of mixed varieties and "
        f"{sum(counts['n_foreign'])} foreign bodies, of materials that the model has never seen "
        "and should call unknown. The last tray is empty."
    )
    model, maps = output / "model.skhsi", output / "maps"
    say(f"$ sk-hsi predict {model} {new} -o {maps}")
    predict(model, [new], maps)
    say("", f"Open {output / 'report.html'} and the pictures in {maps}")
