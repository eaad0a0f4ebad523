import numpy as np
import pandas as pd
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis as LDA
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import sk_hsi as hsi
from sk_hsi.report._reliance import measure_reliance

NM = np.arange(1000, 1400, 10.0)


@pytest.fixture(scope="module")
def data():
    """Shaded squares on a dark belt, whose two classes differ only at 1240 and 1250 nm."""
    rng, labels = np.random.default_rng(0), np.zeros((40, 60), int)
    for number, (row, col) in enumerate(np.ndindex(4, 6)):
        labels[10 * row + 2 : 10 * row + 8, 10 * col + 2 : 10 * col + 8] = 1 + number % 2
    cube = np.linspace(0.5, 0.8, 40) + 0.1 * (labels == 2)[..., None] * np.isin(NM, [1240, 1250])
    cube = cube * rng.uniform(0.8, 1, (40, 60, 1)) * (labels > 0)[..., None]
    return hsi.labelled_pixels(hsi.Cube(cube + rng.normal(0.05, 0.01, cube.shape), NM), labels)[:2]


def strongest(found):
    assert found.changes.max() > max(0.2, 3 * np.sort(found.changes)[-2])
    return found.axis[found.ranges[found.changes.argmax()]].tolist()


@pytest.mark.parametrize(
    "model",
    [
        LinearSVC(),
        make_pipeline(hsi.SNV(), hsi.MNF(3), LDA()),
        make_pipeline(hsi.SNV(), hsi.MNF(2), hsi.MorphologicalProfile(), hsi.ForestClassifier(20)),
        hsi.SpatialSmoother(LDA()),
        hsi.ObjectVote(make_pipeline(hsi.BackgroundRemover(), LDA())),
        make_pipeline(
            hsi.ObjectFinder(),
            hsi.OpenSetClassifier(make_pipeline(hsi.SNV(), hsi.ObjectMean(hsi.PLSDAClassifier(2)))),
        ),
    ],
    ids=["labels", "pixelwise", "profile", "smoother", "vote", "objects"],
)
def test_the_telling_range_stands_out(data, model):
    assert strongest(measure_reliance(model.fit(*data), *data, [0])) == [1240, 1250]


@pytest.mark.parametrize("by_object", [False, True])
def test_classes_far_apart_still_show_their_ranges(data, by_object):
    X, y = data
    cube, labels = X.images[0].cube.read().copy(), np.zeros((40, 60), int)
    labels[X.row, X.col] = y
    cube += 0.1 * (labels == 2)[..., None] * np.isin(NM, [1040, 1050, 1120, 1130])
    X, y, _ = hsi.labelled_pixels(hsi.Cube(cube, NM), labels)
    model = LDA(solver="lsqr", shrinkage=0.01)
    model = make_pipeline(hsi.ObjectFinder(), hsi.ObjectMean(model)) if by_object else model
    found = measure_reliance(model.fit(X, y), X, y, [0])
    assert found.of_lead
    starts = {found.axis[found.ranges[n][0]] for n in np.argsort(found.changes)[-3:]}
    assert starts == {1040, 1120, 1240}


def test_tables(data):
    X, y = np.asarray(data[0]), data[1]
    frame = pd.DataFrame(X, columns=NM.astype(str))
    assert strongest(measure_reliance(LDA().fit(frame, y), frame, y, [])) == [1240, 1250]
    for model in (LDA(), hsi.SpatialSmoother(LDA(), image_shape=(12, 36))):
        assert strongest(measure_reliance(model.fit(X, y), X, y, [])) == [24, 25]


def test_the_page_names_a_selectors_band(data, tmp_path):
    pipeline = make_pipeline(hsi.WavelengthSelector(2), LDA())
    search = hsi.PipelineSearchCV(pipeline, {}, cv=2).fit(*data)
    page = hsi.write_report(tmp_path / "report.html", search, *data).read_text("utf-8")
    sentence = page.partition("relies most on")[2].partition(".")[0]
    assert "1240 nm" in sentence or "1250 nm" in sentence


@pytest.mark.parametrize(
    "model",
    [
        hsi.SpatialSmoother(LDA()),
        make_pipeline(hsi.SNV(), hsi.MNF(2), hsi.EdgePreservingFilter((3,)), LDA()),
        hsi.PipelineSearchCV(make_pipeline(hsi.SpatialSmoother(LDA())), {}, cv=2),
    ],
    ids=["smoother", "filter", "search"],
)
def test_permutation_importance_is_refused_with_a_way_that_works(data, model):
    with pytest.raises(ValueError, match=r"use wavelength_reliance\(model, X, y\)"):
        permutation_importance(model.fit(*data), *data)
    table = hsi.wavelength_reliance(model, *data, n_ranges=10)
    assert table["first"].tolist() == list(range(1000, 1400, 40))
    assert table.loc[table["change"].idxmax(), "last"] == 1270


def test_the_table_of_a_regressor_is_in_its_units():
    X = np.random.default_rng(0).normal(100, 1, (300, 30))
    y = 5 * X[:, 7]
    table = hsi.wavelength_reliance(LinearRegression().fit(X, y), X, y, n_ranges=99)
    assert table["first"].tolist() == table["last"].tolist() == list(range(30))
    assert table["change"].to_numpy() == pytest.approx(y.std() * (np.arange(30) == 7), abs=0.2)
    assert set(table["measure"]) == {"values"}
    with pytest.raises(ValueError, match="classifier or a regressor"):
        hsi.wavelength_reliance(hsi.SNV().fit(X), X, y)
