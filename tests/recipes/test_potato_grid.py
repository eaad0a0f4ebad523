import pytest
from sklearn.model_selection import ParameterGrid
from sklearn.naive_bayes import GaussianNB

import sk_hsi as hsi
from sk_hsi.auto._outcome import describe
from sk_hsi.auto._space import as_grid, expand


def candidates(pipeline, grid):
    return sorted(
        [name for _, step in pipeline.set_params(**one).steps if (name := describe(step))]
        for one in ParameterGrid(grid)
    )


@pytest.mark.parametrize("background", [False, True])
def test_the_space_holds_the_pipelines_of_the_grid(background):
    # The grid leaves its steps unseeded.
    pipeline, branches = expand(
        hsi.preprocessing_space("GaussianNB", background=background), seed=None
    )
    expected = candidates(*hsi.preprocessing_grid(GaussianNB(), background=background))
    assert len(expected) == 27
    assert candidates(pipeline, as_grid(branches)) == expected
