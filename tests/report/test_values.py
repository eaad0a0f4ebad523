import re

import numpy as np
import pytest
from matplotlib import colormaps
from matplotlib.figure import Figure
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline

import sk_hsi as hsi
from sk_hsi.report._board import Board
from sk_hsi.report._reliance import measure_reliance
from sk_hsi.report._values import value_ranges

from .test_report import pictures

RMSEP = "neg_root_mean_squared_error"


@pytest.fixture(scope="module")
def images():
    """Six images of one value each, which shows at 1240 nm alone."""
    rng, values = np.random.default_rng(0), np.array([0, 10, 3.5, 6, 2, 8])
    cubes = rng.normal(50, 0.01, (6, 5, 5, 20))
    cubes[..., 12] += values[:, None, None]
    X = hsi.to_pixels([hsi.Cube(c, wavelengths=1000 + 20 * np.arange(20)) for c in cubes])
    return X, values[X.image]


def searched(X, y, estimator=None, grid=None):
    estimator, grid = estimator or Ridge(), grid or {"alpha": [1e6, 1e-3, 100]}
    return hsi.PipelineSearchCV(estimator, grid, scoring=RMSEP, cv=KFold(3)).fit(X, y)


def test_the_page_of_a_search_for_values(images, tmp_path):
    X, y = images
    search = searched(X, y)
    scores = hsi.cross_val_report(Ridge(100), X, y, cv=KFold(3))
    path = hsi.write_report(tmp_path / "r.html", search, X, y, accuracy=scores, quantity="<fat>")
    page = path.read_text(encoding="utf-8")
    assert float(re.search('id="headline">(.*?)<', page)[1]) == pytest.approx(scores.rmsep, 0.01)
    of_mean = re.search("<b>([^<]*)</b> predicting the mean", page)[1]
    assert float(of_mean) == pytest.approx(scores.rmsep_of_mean, 0.01)
    assert "RMSEP of &lt;fat&gt;" in page
    assert "relies most on 1240 nm." in page
    text = re.sub("<[^>]*>", " ", page.partition("<body>")[2])
    assert not re.search(r"class|-\d+\.\d", text)
    # The images with the lowest and the highest value take the ends of the colour bar.
    ends = colormaps["viridis"]([0.0, 1.0], bytes=True)[:, :3]
    for title in ("Measured", "Predicted"):
        for picture, end in zip(pictures(page, title)[:2], ends, strict=True):
            assert abs(picture - end.astype(int)).max() < 6


def test_the_leaderboard_holds_errors_with_the_lowest_first(images):
    search = searched(*images)
    board = Board(search)
    expected = np.sort(-search.cv_results_["mean_test_score"])
    assert [entry.score for entry in board.finished] == pytest.approx(expected)
    assert board.metric == "RMSEP"
    assert not board.finished[-1].tied


def test_a_model_no_better_than_the_mean_gets_a_warning(images, tmp_path):
    X, y = np.asarray(images[0]), images[1]
    search = searched(X, y, DummyRegressor(), {"strategy": ["mean"]})
    scores = hsi.cross_val_report(search, X, y, cv=KFold(3))
    y = np.where(np.arange(len(y)) % 9, y, np.nan)
    page = hsi.write_report(tmp_path / "r.html", search, X, y, accuracy=scores).read_text("utf-8")
    assert '<p class="warning"><b>Training mean:</b>' in page
    assert "No range on its own changes a prediction." in page
    with pytest.raises(ValueError, match="predicts values"):
        hsi.write_report(tmp_path / "r.html", search, X, y, accuracy=hsi.accuracy_report([1], [1]))


def test_reliance_is_in_the_units_of_the_values(images):
    X, y = images
    found = measure_reliance(LinearRegression().fit(X, y), X, y, list(range(6)))
    # Without the one band that tells, the model predicts the mean.
    assert found.changes[12] == pytest.approx(y.std(), rel=0.01)
    assert np.delete(found.changes, 12).max() < 0.05


def test_a_common_value_fills_only_one_range():
    numbers, names = value_ranges(np.r_[np.zeros(100), 1:10])
    assert np.bincount(numbers).tolist() == [101, 2, 2, 2, 2]
    assert names[4] == "8.00 to 9.00"


def test_the_display_draws_rows_and_their_groups():
    report = hsi.regression_report([1, 1, 5, 5], [0, 3, 5, 7], groups=list("aabb"))
    axes = hsi.RegressionDisplay(report, "$fat$").plot(Figure()).ax_
    rows, groups = (points.get_offsets().tolist() for points in axes.collections)
    assert (rows, groups) == ([[1, 0], [1, 3], [5, 5], [5, 7]], [[1, 1.5], [5, 6]])
    assert axes.get_xlim() == axes.get_ylim()
    assert axes.get_ylabel() == r"Predicted \$fat\$"


def test_the_page_says_how_to_give_the_groups_of_a_table(images, tmp_path):
    X, y, groups = np.asarray(images[0]), images[1], images[0].image
    model = make_pipeline(hsi.PLSRegressor(max_components=3))
    search = hsi.PipelineSearchCV(model, {}, scoring=RMSEP, cv=2).fit(X, y, groups=groups)
    page = hsi.write_report(tmp_path / "r.html", search, X, y).read_text(encoding="utf-8")
    model.fit(X, y, **{re.search(r"<code>(\w+)=groups</code>", page)[1]: groups})
    assert model[-1].rmsecv_ == pytest.approx(search.best_estimator_[-1].rmsecv_)
