"""The potato study's 27 pipelines, on a damaged scene."""

import warnings
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
from rich import box
from rich.console import Console
from rich.table import Table
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.utils import Bunch

from ..classifiers import SpectralMLPClassifier
from ..core import labelled_pixels
from ..core._files import atomic_write
from ..datasets import contaminate, load_indian_pines, make_potatoes
from ..inference import predict_map
from ..model_selection import PipelineSearchCV
from ..recipes import preprocessing_grid
from ..report import MapDisplay

SHORT_NAMES = ("RXD", "SOS", "COPOD", "MNF", "Wavelet", "SavitzkyGolay", "SRD", "PCA", "SSSW")


def _pines() -> Bunch:
    scene = load_indian_pines()
    return Bunch(
        title="Indian Pines",
        group="field",
        cubes=[scene.cube],
        labels=[scene.labels],
        class_names=scene.class_names,
        classifier=RandomForestClassifier(
            24, max_samples=0.25, min_samples_leaf=3, n_jobs=-1, random_state=0
        ),
    )


def _potatoes() -> Bunch:
    made = make_potatoes(40, shape=(24, 20), n_bands=112, random_state=0)
    mlp = SpectralMLPClassifier(max_epochs=12, learning_rate=0.003)
    return Bunch(title="40 simulated potatoes", group="potato", classifier=mlp, **made)


def _leaderboard(search: Any, baselines: dict[str, Any]) -> Table:
    table = Table("Rank", "Outliers", "Denoiser", "Reduction", "Accuracy", "Spread", box=box.SIMPLE)
    for row in search.leaderboard().itertuples():
        steps = (row.outliers, row.denoise, row.reduce)
        names = [next(name for name in SHORT_NAMES if name in step) for step in steps]
        table.add_row(str(row.rank), *names, f"{row.score:.1%}", f"{row.spread:.1%}")
    table.add_section()
    for name, scores in baselines.items():
        table.add_row("", name, "none", "none", f"{scores.mean():.1%}", f"{scores.std():.1%}")
    return table


def _sheet(images: list[Any]) -> Any:
    """Lay up to twelve images out in rows of four."""
    shown = [np.asarray(image) for image in images[:12]]
    return np.vstack([np.hstack(shown[i : i + 4]) for i in range(0, len(shown), 4)])


def run_demo(potatoes: bool, level: str, output: Path) -> None:
    """Search the grid, print the leaderboard beside two baselines, and save a picture."""
    start, console = perf_counter(), Console(highlight=False, markup=False)
    data, cv = _potatoes() if potatoes else _pines(), GroupKFold(5)
    damaged: Any = contaminate(data.cubes, level, random_state=0)
    X, y, groups = labelled_pixels(damaged, data.labels)
    console.print(
        f"{data.title} with {level} simulated damage: {len(X):,} labelled pixels.\n"
        f"27 pipelines before a {type(data.classifier).__name__}, in {cv.n_splits} folds; no "
        f"{data.group} is on both sides of one."
    )
    grid = preprocessing_grid(data.classifier, background=potatoes)
    search = PipelineSearchCV(*grid, cv=cv, error_score="raise")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Classes .* are tested in a fold")
        search.fit(X, y)
    tables = {"clean data": labelled_pixels(data.cubes, data.labels)[0], "uncleaned": X}
    baselines = {
        name: cross_val_score(data.classifier, table, y, groups=groups, cv=cv)
        for name, table in tables.items()
    }
    console.print(_leaderboard(search, baselines))
    if len(search.untestable_classes_):
        names = "; ".join(data.class_names[label] for label in search.untestable_classes_)
        console.print(
            f"No pipeline can get these right, since all of each class lies in one fold: {names}."
        )
    console.print("These scores are for unseen groups, so they are far below a random split's.")
    maps = {
        "Labels": _sheet(data.labels),
        "Winner, refitted on all labels": _sheet(predict_map(search, damaged[:12])),
    }
    display = MapDisplay(damaged[0].with_data(_sheet(damaged)), maps, data.class_names).plot()
    with atomic_write(output / "map.png") as file:
        display.figure_.savefig(file, dpi=110)
    console.print(f"Saved {output / 'map.png'} after {perf_counter() - start:.0f} s.")
