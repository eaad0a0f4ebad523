import pytest
from PIL import Image
from sklearn.naive_bayes import GaussianNB
from typer.testing import CliRunner

import sk_hsi as hsi
from sk_hsi.cli import _demo, app


@pytest.mark.parametrize("options", [[], ["--potatoes"]])
def test_demo(options, tmp_path, monkeypatch, pines):
    small = {
        **pines,
        "cube": hsi.Cube(pines.cube.data[::3, ::3, ::10]),
        "labels": pines.labels[::3, ::3],
    }
    monkeypatch.setattr(_demo, "load_indian_pines", lambda: type(pines)(**small))
    monkeypatch.setattr(
        _demo,
        "make_potatoes",
        lambda *_, **__: hsi.make_potatoes(12, shape=(10, 10), n_bands=12, random_state=0),
    )
    for name in ("RandomForestClassifier", "SpectralMLPClassifier"):
        monkeypatch.setattr(_demo, name, lambda *_, **__: GaussianNB())
    result = CliRunner().invoke(app, ["demo", "--output", str(tmp_path), *options])
    assert result.exit_code == 0, result.exception
    assert [result.output.count(name) for name in ("COPOD", "Wavelet", "SSSW")] == [9, 9, 9]
    assert "clean data" in result.output
    assert "uncleaned" in result.output
    assert ("alfalfa" in result.output) == (not options)
    assert Image.open(tmp_path / "map.png").width > 1000
