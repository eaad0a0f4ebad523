import numpy as np
from sklearn.linear_model import LinearRegression
from sklearn.naive_bayes import GaussianNB

import sk_hsi as hsi


def test_a_report_keeps_its_predictions():
    report = hsi.accuracy_report(
        ["nut", "nut", "nut", "stone", "shell"],
        ["nut", "nut", "shell", "unknown", "shell"],
        masked=[0, 0, 0, 0, 1],
        unlearned=[0, 0, 0, 1, 0],
        objects=[1, 1, 1, 2, 3],
        groups=list("aaabb"),
    )
    assert report.predicted[~report.is_masked].tolist() == ["nut", "nut", "shell", "unknown"]
    assert report.is_right.tolist() == [True, True, False, True, False]
    assert report.by_object.true.tolist() == ["nut", "stone", "shell"]
    assert report.by_object.groups.tolist() == list("abb")


def test_rows_lead_back_to_the_data():
    X, y = np.arange(8.0)[:, None], np.array([1, 2] * 4)
    cv = [([0, 1, 2, 3], [7, 4]), ([4, 5, 6, 7], [2, 1])]
    report = hsi.cross_val_report(GaussianNB(), X, y, cv=cv)
    assert report.rows.tolist() == [7, 4, 2, 1]
    assert report.true.tolist() == y[report.rows].tolist()
    assert report.folds[1].rows.tolist() == [2, 1]
    values = hsi.holdout_report(LinearRegression().fit(X, y), X[:3], [1, np.nan, 2])
    assert values.rows.tolist() == [0, 2]
