import re

import pytest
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
    for name in ("ForestClassifier", "SpectralMLPClassifier"):
        monkeypatch.setattr(_demo, name, lambda *_, **__: GaussianNB())
    searches, fit = [], hsi.PipelineSearchCV.fit
    monkeypatch.setattr(
        hsi.PipelineSearchCV, "fit", lambda self, X, y: searches.append(len(X)) or fit(self, X, y)
    )
    result = CliRunner().invoke(app, ["demo", "--output", str(tmp_path), *options])
    assert result.exit_code == 0, result.exception
    assert [result.output.count(name) for name in ("COPOD", "Wavelet", "SSSW")] == [9, 9, 9]
    text = " ".join(result.output.replace(",", "").split())
    assert "clean data" in text
    assert "uncleaned" in text
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert ("alfalfa" in page) == (not options)
    # The headline is for rows that the search was not given.
    (searched,) = searches
    total, aside = re.search(r"(\d+) labelled pixels of which (\d+)", text).groups()
    assert searched == int(total) - int(aside)
    headline = re.search(r"winner gets (\S+)", text)[1]
    assert f'<p id="headline">{headline}</p>' in page
