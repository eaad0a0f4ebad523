"""Classes are told from values, and whole numbers that may be either are asked about."""

import numpy as np
import pytest

from sk_hsi.core._classes import target_kind


@pytest.mark.parametrize(
    "y",
    [
        ["a", "b"],
        [True, False],
        [0.0, 1.0, np.nan],
        [10, 20, 30],
        np.repeat(np.arange(1, 17), 2),
        np.repeat([2, 3, 5, 6, 8, 10, 11, 12, 14], 20),
    ],
)
def test_text_and_codes_are_classes(y):
    assert target_kind(y) == "classes"


def test_fractions_are_values():
    assert target_kind([0, 1.5, np.nan]) == "values"
    assert target_kind(np.array([0, 1.5, None], object)) == "values"


@pytest.mark.parametrize(
    "y",
    [
        np.arange(20),
        np.repeat(np.arange(8, 20), 50),
        np.repeat(np.arange(101), 50),
        np.repeat([0, 5, 10, 20, 50], 50),
    ],
)
def test_other_whole_numbers_are_asked_about(y):
    with pytest.raises(ValueError, match="target='classes' or target='values'"):
        target_kind(y)
    assert [target_kind(y, kind) for kind in ("classes", "values")] == ["classes", "values"]


def test_repeats_within_a_group_do_not_make_a_code():
    y = np.repeat([1, 3, 4, 6, 7, 9], 100)
    assert target_kind(y, groups=np.arange(600) // 10) == "classes"
    with pytest.raises(ValueError, match="6 different whole numbers, from 1 to 9"):
        target_kind(y, groups=np.arange(600) // 100)


def test_a_heading_can_settle_or_raise_the_question():
    assert target_kind([111, 112, 211, 311, 512], name="CLC_CODE") == "classes"
    with pytest.raises(ValueError, match="Moisture"):
        target_kind([10, 20, 30], name="Moisture (%)")


def test_wrong_requests_are_refused():
    with pytest.raises(ValueError, match="text, such as 'a'"):
        target_kind(["a", "b"], "values")
    with pytest.raises(ValueError, match="not 'regression'"):
        target_kind([1, 2], "regression")
