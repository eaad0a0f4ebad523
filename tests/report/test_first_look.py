import numpy as np
import pytest
from numpy.testing import assert_array_equal

import sk_hsi as hsi
from sk_hsi.report import _first_look


@pytest.mark.parametrize(("most", "step"), [(10_000, 1), (600, 2)])
def test_the_maps_show_a_patch_and_the_fields_of_a_thinned_scene(monkeypatch, most, step):
    monkeypatch.setattr(_first_look, "MAX_PIXELS", most)
    data = np.random.default_rng(0).normal(1000, 10, (40, 60, 8)).astype("int16")
    data[:, 30:] += 500
    data[10:12, 10:12, :4] = 300
    data[:4] = -1
    look = _first_look.first_look(hsi.Cube(data, nodata=-1, gain=1e-4))
    assert look.step == step
    row, col = divmod(np.nanargmax(look.anomalies), 60 // step)
    assert {row * step, col * step} <= {10, 11}
    assert_array_equal(look.clusters == 0, data[::step, ::step, 0] == -1)
    assert_array_equal(np.isnan(look.anomalies), look.clusters == 0)
    assert set(look.clusters[:, 0]) & set(look.clusters[:, -1]) == {0}


def test_a_constant_scene_is_one_cluster():
    assert (_first_look.first_look(hsi.Cube(np.ones((5, 5, 3)))).clusters == 1).all()
