import base64
import html
import io
import re
from functools import partial
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from imblearn.pipeline import Pipeline as SamplingPipeline
from PIL import Image
from scipy.stats import loguniform
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import SelectKBest, mutual_info_classif
from sklearn.model_selection import GridSearchCV, GroupKFold, StratifiedKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC

import sk_hsi as hsi
from sk_hsi.io._palette import class_colours
from sk_hsi.report import _pictures
from sk_hsi.report._board import Board
from sk_hsi.report._source import source_of

PIPE = Pipeline([("scatter", hsi.SNV()), ("reduce", hsi.MNF(3)), ("classifier", GaussianNB())])
GRID = {"scatter": ["passthrough", hsi.SNV()], "reduce__n_components": [2, 4, 6]}


def searched(X, y, estimator=PIPE, grid=GRID, **options):
    return hsi.PipelineSearchCV(estimator, grid, **{"cv": 2, **options}).fit(X, y)


def pictures(page, title):
    found = re.findall(rf'base64,([^"]+)" alt="{title}:', page)
    return [np.asarray(Image.open(io.BytesIO(base64.b64decode(data)))) for data in found]


def plain(value):
    """Spell out an estimator's classes and parameters, however deep."""
    if hasattr(value, "get_params"):
        return type(value), plain(value.get_params(deep=False))
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value), [plain(item) for item in value]
    return repr(value)


def run(code):
    exec(code, names := {})
    return names["model"]


@pytest.fixture
def write(tmp_path):
    return lambda *args, **kwargs: hsi.write_report(tmp_path / "r.html", *args, **kwargs).read_text(
        encoding="utf-8"
    )


@pytest.fixture(scope="module")
def fitted(potato_pixels):
    X, y, _ = potato_pixels
    return searched(X, y), X, y


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    y = np.tile(["rot", "sound", "scab"], 30)
    X = rng.normal(size=(90, 6)) + (y == "rot")[:, None]
    return pd.DataFrame(X, columns=[str(400 + 50 * band) for band in range(6)]), y


@pytest.mark.filterwarnings("ignore:Classes")
def test_the_headline_is_the_independent_score(fitted, write):
    search, X, y = fitted
    accuracy = hsi.cross_val_report(search, X, y, cv=2)
    page = write(*fitted, accuracy=accuracy, seed=4711, notes=["Simulated."])
    assert f'<p id="headline">{accuracy.overall_accuracy:.1%}</p>' in page
    assert f"{accuracy.interval.low:.1%} to {accuracy.interval.high:.1%}" in page
    for other in (accuracy.coordinates, accuracy.majority):
        assert f"<b>{other.overall_accuracy:.1%}</b>" in page
    cells = re.findall(r'<td class="cell[^>]*>([\d,]*)<', page)
    assert [int(n.replace(",", "") or 0) for n in cells] == accuracy.confusion.ravel().tolist()
    scores = re.findall(r'class="score"><b>(.*?)<', page)
    assert scores == [f"{score:.1%}" for score in search.leaderboard().score]
    for text in ("4711", "Simulated.", np.__version__, "include training pixels", "6 of 12 images"):
        assert text in page
    assert all(url.startswith(("data:", "#")) for url in re.findall(r'(?:src|href)="(.*?)"', page))


def test_without_one_there_is_no_headline_and_the_code_rebuilds_the_winner(fitted, write):
    search, X, y = fitted
    page = write(*fitted)
    assert 'id="headline"' not in page
    assert "No independent score" in page
    model = run(html.unescape(re.search(r'<pre id="source">(.*?)</pre>', page, re.DOTALL)[1]))
    assert plain(model) == plain(search.best_estimator_)
    assert np.array_equal(model.fit(X, y).predict(X), search.predict(X))


def test_a_leaky_split_is_called_out_beside_the_headline(pines, write):
    X, y, _ = hsi.labelled_pixels(pines.cube.data[:50, :50, ::20], pines.labels[:50, :50])
    cv = StratifiedKFold(2, shuffle=True, random_state=0)
    search = searched(X, y, GaussianNB(), {}, cv=cv)
    top = write(search, X, y, accuracy=hsi.cross_val_report(GaussianNB(), X, y, cv=cv))
    warned = re.findall(r'class="warning"><b>(.*?):', top[: top.index("</header>")])
    assert warned == ["Coordinates alone", "Neighbour overlap"]


def test_names_stay_text(potatoes, write):
    text = '<script>"$\\frac{$ & {{ 7 * 7 }}</title>'
    cubes = [hsi.Cube(cube.data, name=text + "\udcff") for cube in potatoes.cubes]
    X, y, _ = hsi.labelled_pixels(cubes, potatoes.labels)
    y = np.char.add(text, y.astype(str))
    search = searched(X, y, Pipeline([(text, GaussianNB())]), {f"{text}__var_smoothing": [0.1, 1]})
    accuracy = hsi.cross_val_report(GaussianNB(), X, y, cv=2)
    parser, tags, texts = HTMLParser(), [], []
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.append(tag), texts.append
    parser.feed(write(search, X, y, accuracy=accuracy, title=text, notes=text))
    assert "script" not in tags
    assert texts.count(text) == 3
    assert {*y} <= {*texts}


@pytest.mark.parametrize("area", [10**6, 60])
def test_maps_are_the_models_even_when_thinned(area, potatoes, write, monkeypatch):
    monkeypatch.setattr(_pictures, "MAX_AREA", area)
    monkeypatch.setattr(_pictures, "MAX_PIXELS", 1)
    data = [np.array(cube) for cube in potatoes.cubes]
    for values in data:
        values[:3, :3] = np.nan
    X, y, _ = hsi.labelled_pixels(data, potatoes.labels)
    final = hsi.SpatialSmoother(make_pipeline(hsi.BackgroundRemover(), GaussianNB())).fit(X, y)
    page = write(searched(X, y), X, y, model=final, class_names=potatoes.class_names)
    number, step = int(re.search(r"Predicted: Image (\d+)", page)[1]), 1 if area > 60 else 2
    palette = np.vstack([[245] * 3, class_colours(len(potatoes.class_names))])
    (predicted,), (truth,) = pictures(page, "Predicted"), pictures(page, "Labels")
    assert np.array_equal(predicted, palette[hsi.predict_map(final, data[number])[::step, ::step]])
    if step == 1:
        assert np.array_equal(truth[3:], palette[potatoes.labels[number][3:]])
    assert "hsi.SpatialSmoother(" in page
    assert "What the classifier sees" in page


def test_contributions_compare_like_with_like(fitted):
    search = fitted[0]
    board = search.leaderboard().pivot(index="scatter", columns="reduce__n_components")["score"]
    won = str(search.best_params_["reduce__n_components"])
    choices = Board(search).contributions()["reduce__n_components"]
    assert [choice.name for choice in choices] == ["2", "4", "6"]
    for choice in choices:
        assert choice.scores.mean() == pytest.approx(board[choice.name].mean())
        expected = [] if choice.name == won else sorted(board[choice.name] - board[won])
        assert sorted(choice.changes) == pytest.approx(expected)


@pytest.mark.filterwarnings("ignore")
def test_whole_pipelines_several_grids_and_failures(table, write):
    whole = [
        GaussianNB(),
        make_pipeline(StandardScaler(), GaussianNB()),
        make_pipeline(PCA(2), SVC()),
    ]
    grid = [{"model": whole}, {"model": [KNeighborsClassifier()], "model__n_neighbors": [3, -1]}]
    search = searched(*table, Pipeline([("model", SVC())]), grid, cv=StratifiedKFold(2))
    choices = {c.name: c for c in Board(search).contributions()["model__standardscaler"]}
    assert {name: len(c.scores) for name, c in choices.items()} == {"none": 3, "StandardScaler": 1}
    page = write(search, *table)
    assert "1 failed" in page
    assert "must be an int" in page
    assert 'id="maps"' not in page


@pytest.mark.parametrize("refit", [False, "f1_macro"])
def test_many_candidates_and_several_metrics(refit, table, write):
    grid = {"var_smoothing": np.geomspace(1e-3, 10, 24)}
    options = {"scoring": ["accuracy", "f1_macro"], "refit": refit, "cv": StratifiedKFold(2)}
    search = searched(*table, GaussianNB(), grid, **options)
    assert [len(c.scores) for c in Board(search).contributions()["var_smoothing"]] == [6] * 4
    page = write(search, *table)
    assert "14 more" in page
    assert f"ranked by {'f1 macro' if refit else 'accuracy'}" in page


def test_a_table_of_whole_images(write):
    X, y = np.random.default_rng(0).random((1200, 3)), np.repeat([0, 1, 0, 1], [590, 10, 590, 10])
    pipe = make_pipeline(hsi.EdgePreservingFilter(image_shape=(30, 20)), GaussianNB())
    halves = np.arange(1200).reshape(2, -1)

    def plain_accuracy(model, X, y):
        return model.score(X, y)

    page = write(searched(X, y, pipe, {}, cv=[halves], scoring=plain_accuracy), X, y)
    assert "classifier sees" in page
    assert "ranked by plain accuracy on the same 1 fold. " in " ".join(page.split())


@pytest.mark.parametrize(
    "estimator",
    [
        hsi.preprocessing_grid(hsi.SVMClassifier(), background=True)[0],
        SamplingPipeline([("a", make_union(make_pipeline(hsi.SNV()), PCA(2))), ("b", SVC())]),
        SVC(C=np.float64(1 / 3), class_weight={"it's\n": 2, 3: float("inf")}),
        GaussianNB(priors=np.full(50, 0.02, "float32")),
        hsi.MorphologicalProfile(sizes=(3,)),
        FunctionTransformer(np.log1p),
        SelectKBest(partial(mutual_info_classif, random_state=0)),
        GridSearchCV(SVC(), {"C": range(1, 3)}, cv=GroupKFold(3)),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_source_gives_the_same_parameters(estimator):
    code, missing = source_of(estimator)
    assert not missing
    assert "._" not in code
    expected = repr(plain(estimator)).replace(repr(np.float64(1 / 3)), repr(1 / 3))
    assert repr(plain(run(code))) == expected


def test_source_names_what_it_cannot_write():
    pipe = make_pipeline(
        FunctionTransformer(lambda X: X), SVC(random_state=np.random.RandomState())
    )
    assert source_of(pipe).missing == ["<lambda>", "RandomState"]


def test_bad_input(fitted, write, tmp_path):
    search, X, y = fitted
    with pytest.raises(TypeError, match="not GridSearchCV"):
        write(GridSearchCV(SVC(), {}), X, y)
    with pytest.raises(NotFittedError):
        write(hsi.PipelineSearchCV(PIPE, GRID), X, y)
    with pytest.raises(TypeError, match="AccuracyReport"):
        write(*fitted, accuracy=0.9)
    with pytest.raises(ValueError, match="fitted classifier"):
        write(*fitted, model=GaussianNB())
    with pytest.raises(ValueError, match="inconsistent"):
        write(search, X, y[1:])
    with pytest.raises(ValueError, match="labelled_pixels"):
        write(search, np.ones((2, 2, 2)), y)
    (source := tmp_path / "r.html").write_text("a cube")
    cube = hsi.Cube(np.ones((2, 2, 32)), files=[source])
    with pytest.raises(ValueError, match="is an input"):
        write(search, *hsi.labelled_pixels(cube, np.ones((2, 2), int))[:2])


@pytest.mark.filterwarnings("ignore")
def test_optuna_with_pruned_trials(table, write):
    pipe = Pipeline([("reduce", "passthrough"), ("classifier", GaussianNB())])
    space = {
        "reduce": ["passthrough", (PCA(), {"n_components": range(1, 6)})],
        "classifier__var_smoothing": loguniform(1e-3, 100),
    }
    search = hsi.OptunaPipelineSearchCV(
        pipe, space, n_trials=20, cv=StratifiedKFold(4), random_state=4711
    ).fit(*table)
    n_pruned, page = search.cv_results_["pruned"].sum(), write(search, *table)
    assert f"<summary>{n_pruned} pruned" in page
    assert page.count('class="score"><b>') == 20 - n_pruned
    assert "failed</summary>" not in page
    assert "<dt>Search</dt><dd>4711" in page


def test_the_labels_own_colours_are_used_throughout(fitted, write):
    page = write(*fitted, colours={1: (1, 2, 200)})
    assert "#0102c8" in page
    assert (pictures(page, "Labels")[0] == (1, 2, 200)).all(axis=2).any()
    charts = re.findall(r'svg\+xml;base64,([^"]+)" alt="Mean spectra', page)
    assert {b"#0102c8" in base64.b64decode(chart) for chart in charts} == {True}
