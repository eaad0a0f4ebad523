"""The potato study's 27 pipelines, on a damaged scene."""

import warnings
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
from rich import box
from rich.console import Console
from rich.table import Table
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold
from sklearn.utils import Bunch

from .._utils._files import check_outputs, check_writable
from ..classifiers import ForestClassifier, SpectralMLPClassifier
from ..core import labelled_pixels
from ..datasets import contaminate, load_indian_pines, make_potatoes
from ..model_selection import PipelineSearchCV, cross_val_report
from ..recipes import preprocessing_grid
from ..report import write_report

SEED = 0
SHORT_NAMES = ("RXD", "SOS", "COPOD", "MNF", "Wavelet", "SavitzkyGolay", "SRD", "PCA", "SSSW")


def _pines() -> Bunch:
    scene = load_indian_pines()
    return Bunch(
        title="Indian Pines",
        group="field",
        groups="fields",
        cubes=[scene.cube],
        labels=[scene.labels],
        class_names=scene.class_names,
        classifier=ForestClassifier(24, max_samples=0.25, min_samples_leaf=3, random_state=SEED),
    )


def _potatoes() -> Bunch:
    made = make_potatoes(40, shape=(24, 20), n_bands=112, random_state=SEED)
    mlp = SpectralMLPClassifier(max_epochs=12, learning_rate=0.003)
    return Bunch(
        title="40 simulated potatoes", group="potato", groups="potatoes", classifier=mlp, **made
    )


def _leaderboard(search: Any) -> Table:
    table = Table("Rank", "Outliers", "Denoiser", "Reduction", "Accuracy", "Spread", box=box.SIMPLE)
    for row in search.leaderboard().itertuples():
        steps = (row.outliers, row.denoise, row.reduce)
        names = [next(name for name in SHORT_NAMES if name in step) for step in steps]
        table.add_row(str(row.rank), *names, f"{row.score:.1%}", f"{row.spread:.1%}")
    return table


def run_demo(potatoes: bool, level: str, output: Path) -> None:
    """Search the grid on most groups, test the winner on the others, and write the report."""
    check_writable(output)
    check_outputs([output / "report.html"], [])
    start, console = perf_counter(), Console(highlight=False, markup=False)
    data, cv = _potatoes() if potatoes else _pines(), GroupKFold(4)
    X, y, groups = labelled_pixels(contaminate(data.cubes, level, random_state=SEED), data.labels)
    train, test = next(StratifiedGroupKFold(4).split(X, y, groups))
    title = f"{data.title} with {level} simulated damage"
    console.print(
        f"{title}: {len(X):,} labelled pixels, of which {len(test):,} are set aside.\n"
        f"27 pipelines before a {type(data.classifier).__name__}, in {cv.n_splits} folds; no "
        f"{data.group} is on both sides of one."
    )
    grid = preprocessing_grid(data.classifier, background=potatoes)
    search = PipelineSearchCV(*grid, cv=cv, error_score="raise")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Classes .* are tested in a fold")
        search.fit(X[train], y[train])
    console.print(_leaderboard(search))

    def tested(model: Any, table: Any) -> Any:
        return cross_val_report(model, table, y, cv=[(train, test)], class_names=data.class_names)

    accuracy = tested(search.best_estimator_, X)
    damaged, clean = (
        tested(data.classifier, table).overall_accuracy
        for table in (X, labelled_pixels(data.cubes, data.labels)[0])
    )
    notes = [
        f"The test pixels lie in {len(np.unique(groups[test]))} of the {len(np.unique(groups))} "
        f"{data.groups}, which the search never saw.",
        f"On the same pixels, the classifier alone gets {damaged:.1%} uncleaned, and {clean:.1%} "
        "on clean data.",
    ]
    console.print(f"The winner gets {accuracy.overall_accuracy:.1%} of the test pixels right.")
    console.print(*notes, *accuracy.notes(), sep="\n")
    report = write_report(
        output / "report.html",
        search,
        X,
        y,
        accuracy=accuracy,
        class_names=data.class_names,
        title=title,
        seed=SEED,
        notes=notes,
    )
    console.print(f"Wrote {report} after {perf_counter() - start:.0f} s.", soft_wrap=True)
