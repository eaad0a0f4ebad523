import subprocess
import sys

import numpy as np
import pytest
from matplotlib import colormaps
from numba.core.caching import _CacheLocator
from scipy.special import expit
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import sk_hsi as hsi
from sk_hsi._utils._threads import kernel
from sk_hsi.inference._trust import is_trusted, type_name
from sk_hsi.io._palette import class_colours


def double(x):
    return 2 * x


def test_a_kernel_runs_where_no_cache_can_be_written(monkeypatch):
    assert kernel(double).stats.cache_path

    def refuse(self):
        raise PermissionError

    monkeypatch.setattr(_CacheLocator, "ensure_cache_path", refuse)
    compiled = kernel(double)
    assert compiled.stats.cache_path is None
    assert compiled(4) == 8


def run_python(script, *arguments):
    return subprocess.check_output([sys.executable, "-c", script, *arguments], text=True)


def test_predict_imports_only_what_it_needs_and_leaves_skops_whole(tmp_path):
    cube = np.random.default_rng(0).random((4, 5, 3))
    steps = hsi.SNV(), StandardScaler(), hsi.PLSDAClassifier(2)
    model = make_pipeline(*steps).fit(cube.reshape(20, 3), np.arange(20) % 2)
    hsi.save_model(model, tmp_path / "usual")
    hsi.save_model(
        make_pipeline(PCA(2), FunctionTransformer(expit)).fit(np.eye(3)), tmp_path / "other"
    )
    model.function = len
    hsi.save_model(model, tmp_path / "odd", trusted=[len])
    hsi.write_cube(tmp_path / "cube.tif", cube)
    script = """
import os, sys
import sk_hsi as hsi
from sk_hsi.cli import app
os.chdir(sys.argv[1])
app(["predict", "usual", "cube.tif"], standalone_mode=False)
print(*sys.modules)
try:
    hsi.load_model("odd")
except ValueError as error:
    assert error.names == ["builtins.len"]
else:
    sys.exit("An untrusted function was loaded.")
assert "skops.io" not in sys.modules
other = hsi.load_model("other")
import skops.io
assert skops.io.get_untrusted_types(data=skops.io.dumps([type(other[0])(), other[1].func])) == []
assert not {"torch", "dask"} & {*sys.modules}
assert all(module for name, module in sys.modules.items() if name.startswith("sklearn"))
"""
    loaded = set(run_python(script, tmp_path).split())
    assert (tmp_path / "maps/cube_map.png").exists()
    assert {"sklearn.pipeline", "rasterio"} <= loaded
    unwanted = {"matplotlib", "imblearn", "pytest", "sklearn.datasets", "sk_hsi.recipes", "h5py"}
    assert not unwanted & loaded


def test_the_palette_is_matplotlibs():
    order = np.r_[0:20:2, 1:20:2]
    assert np.array_equal(class_colours(20), colormaps["tab20"](order, bytes=True)[:, :3])


@pytest.mark.parametrize(
    ("name", "trusted"),
    [
        ("sk_hsi.SNV", True),
        ("sk_hsi.Cube", True),
        ("elsewhere.SNV", False),
        ("sk_hsi.write_cube", False),
        ("sk_hsi.Pixels", False),
        ("sk_hsi.io", False),
        ("imblearn.utils.testing.all_estimators", False),
    ],
)
def test_only_estimators_are_trusted_under_their_own_names(name, trusted):
    assert is_trusted(name) == trusted


def test_every_public_class_is_stored_under_its_public_name():
    classes = {name: kind for name in hsi.__all__ if isinstance(kind := getattr(hsi, name), type)}
    assert [type_name(kind) for kind in classes.values()] == [f"sk_hsi.{name}" for name in classes]
