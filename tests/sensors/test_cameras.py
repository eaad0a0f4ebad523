"""Resampling and calibration transfer, on simulated cameras."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from typer.testing import CliRunner

import sk_hsi as hsi

FINE = np.arange(300, 1300, 0.25)
A = np.arange(450.0, 950, 5)
LABELS = np.repeat([[1, 1, 1, 2, 2, 2]], 8, axis=0)


def measure(centres, width, seed=0):
    """Integrate simulated spectra of two classes under Gaussian responses."""
    peaks = np.exp(-(((FINE - np.arange(400, 1100, 35)[:, None]) / 20) ** 2))
    heights = np.random.default_rng(seed).random((48, len(peaks))) / 4
    heights[:, 8] += LABELS.ravel() - 1
    responses = 0.5 ** ((2 * (FINE[:, None] - centres) / width) ** 2)
    return (0.1 + heights @ peaks) @ (responses / responses.sum(axis=0))


def cube(centres, width=6, **more):
    values = measure(centres, width).reshape(8, 6, -1)
    return hsi.Cube(values, centres, widths=np.full(len(centres), width), **more)


def frame(values, centres):
    return pd.DataFrame(values, columns=[f"{centre:.1f}" for centre in centres])


@pytest.mark.parametrize(
    "source",
    [
        A,
        A[::-1],
        np.random.default_rng(0).permutation(A),
        np.r_[A[:60], A[40:] + 0.4],
        np.r_[A[:60], A[40:]],
        np.r_[np.arange(450, 700, 1.5), A[50:]],
    ],
    ids=["plain", "reversed", "shuffled", "overlap", "repeats", "two spacings"],
)
@pytest.mark.parametrize(("width", "tolerance"), [(6, 0.02), (15, 0.002), (40, 0.002)])
def test_resampling_gives_what_the_other_camera_measures(source, width, tolerance):
    target = np.arange(520, 880, 7.0)
    step = hsi.SpectralResampler(target, width, source_wavelengths=source, source_widths=6)
    assert_allclose(step.fit_transform(measure(source, 6)), measure(target, width), atol=tolerance)


def test_a_shift_hardly_blurs():
    step = hsi.SpectralResampler(A[:-1] + 2, source_wavelengths=A)
    assert_allclose(step.fit_transform(measure(A, 6)), measure(A[:-1] + 2, 6), atol=0.002)


def test_tables_pixels_and_cubes_agree_and_the_same_bands_change_nothing():
    scene, step = cube(A), hsi.SpectralResampler(A[5:-5:3] + 1)
    pixels = step.fit_transform(hsi.to_pixels(scene))
    assert_array_equal(pixels.wavelengths, step.wavelengths)
    assert_allclose(np.asarray(step.resample(scene)).reshape(48, -1), pixels)
    table = frame(measure(A, 6), A)
    assert_allclose(step.set_params(source_widths=6).fit_transform(table), pixels)
    assert_allclose(hsi.SpectralResampler(A / 1000).fit_transform(table), table)
    with pytest.raises(ValueError, match="source_wavelengths="):
        step.fit(table.to_numpy())


@pytest.mark.parametrize(
    ("target", "width", "named"),
    [
        ([440, 445, 500], None, "at 440-445 nm"),
        ([600, 670, 680, 800], None, "at 670-680 nm"),
        ([640], 60, "at 640 nm"),
    ],
)
def test_nothing_is_extrapolated_or_bridged(target, width, named):
    step, scene = hsi.SpectralResampler(target, width), cube(A, bad_bands=np.arange(40, 50))
    empty = cube(A)
    empty.data[..., 40:50] = np.nan
    for attempt, given in [
        (step.resample, scene),
        (step.resample, empty),
        (step.fit, hsi.to_pixels(scene)),
    ]:
        with pytest.raises(ValueError, match=f"cover 447-648, 697-948 nm.*{named}"):
            attempt(given)


@pytest.mark.parametrize("n_left", range(2, 7))
@pytest.mark.parametrize("n_right", range(2, 7))
def test_a_gap_among_few_bands_is_found(n_left, n_right):
    source = np.r_[A[:n_left], A[-n_right:]]
    with pytest.raises(ValueError, match="at 700 nm"):
        hsi.SpectralResampler([700], source_wavelengths=source).fit([source])


def test_bad_bands_and_empty_pixels_do_not_spread():
    scene = cube(A, bad_bands=[20])
    scene.data[..., 20], scene.data[0, 0], scene.data[1, 1, 70] = 1e6, np.nan, np.nan
    out = np.asarray(hsi.SpectralResampler(A[5:-5], 12).resample(scene)).reshape(48, -1)
    assert np.isnan(out[0]).all()
    assert_allclose(out[1:], measure(A[5:-5], 12)[1:], atol=0.01)


def test_cameras_are_pooled():
    cubes = [cube(A), cube(A[::2] + 2, 10)]
    with pytest.raises(ValueError, match=r"SpectralResampler\(wavelengths\).resample"):
        hsi.labelled_pixels(cubes, [LABELS] * 2)
    step = hsi.SpectralResampler(np.arange(500, 900, 20), 25)
    X, _, groups = hsi.labelled_pixels([step.resample(one) for one in cubes], [LABELS] * 2)
    assert_allclose(X[groups == 0], X[groups == 1], atol=0.003)


def trained(*steps):
    X, y, _ = hsi.labelled_pixels(cube(A), LABELS)
    return make_pipeline(*steps, hsi.SNV(), LogisticRegression()).fit(X, y)


def test_a_map_resamples_when_asked():
    model, shifted = trained(), cube(A + 2)
    with pytest.raises(ValueError, match="resample=True"):
        hsi.predict_map(model, shifted)
    home = hsi.predict_map(model, cube(A), method="predict_proba")
    there = hsi.predict_map(model, shifted, method="predict_proba", resample=True)
    assert_allclose(there, home, atol=0.005)
    with pytest.raises(ValueError, match=r"at 450-495 nm.*Train the model without"):
        hsi.predict_map(model, cube(A[10:] + 2), resample=True)
    model = trained(hsi.BandSelector((520, 900)))
    assert_array_equal(hsi.predict_map(model, cube(A[10:] + 2), resample=True), LABELS)
    with pytest.warns(UserWarning, match="20 nm wide"):
        hsi.predict_map(model, cube(A[::3], 20), resample=True)


def test_the_command_resamples_cubes_and_tables(tmp_path, monkeypatch):
    from sk_hsi.cli import app

    monkeypatch.chdir(tmp_path)
    hsi.save_model(trained(), "model.skhsi")
    hsi.write_cube("scene.tif", cube(A + 2))
    frame(measure(A + 2, 6), A + 2).to_csv("table.csv", index=False)
    for name, output in [("scene.tif", "map.tif"), ("table.csv", "out.csv")]:
        words = ["predict", "model.skhsi", name, "-o", output, "--no-preview"]
        assert CliRunner().invoke(app, words).exit_code != 0
        assert CliRunner().invoke(app, [*words, "--resample"]).exit_code == 0
    assert_array_equal(hsi.read_labels("map.tif"), LABELS)
    assert_array_equal(pd.read_csv("out.csv")["label"], LABELS.ravel())
    words = ["evaluate", "model.skhsi", "scene.tif", "--labels", "map.tif"]
    assert CliRunner().invoke(app, words).exit_code != 0
    assert CliRunner().invoke(app, [*words, "--resample"]).exit_code == 0


def other_instrument(centres, seed=0):
    """Measure with a shift, wider bands, and a gain and an offset that the header does not tell."""
    return measure(centres + 3, 9, seed) * np.linspace(80, 120, len(centres)) + 7


@pytest.mark.parametrize("centres", [A, np.arange(446.0, 952, 4), A[::-1] + 1])
def test_transfer_undoes_another_instrument(centres):
    new, reference = frame(other_instrument(centres), centres), frame(measure(A, 6), A)
    transfer = hsi.CalibrationTransfer().fit(new[:20], reference[:20])
    out = transfer.transform(frame(other_instrument(centres, 1), centres))
    assert list(out.columns) == list(reference.columns)
    assert np.sqrt(np.mean((out.to_numpy() - measure(A, 6, 1)) ** 2)) < 0.001
    assert transfer.cv_error_ < 0.001


def test_transfer_is_a_ridge_in_each_window():
    reference = measure(A, 6)
    new = reference + np.random.default_rng(0).normal(0, 0.001, reference.shape)
    transfer = hsi.CalibrationTransfer(5, 0.01).fit(new, reference)
    window, wanted = new[:, 28:33], reference[:, 30]
    ridge, expected = Ridge(0.01 * len(new) * window.var(axis=0).sum()), []
    for gain in (1, np.polyfit(new[:, 30], wanted, 1)[0]):
        start = gain * new[:, 30]
        expected.append(start + ridge.fit(window, wanted - start).predict(window))
    assert abs(transfer.transform(new)[:, 30] - expected).max(axis=1).min() < 1e-10


def test_transfer_refuses_samples_that_do_not_pair():
    table, transfer = frame(measure(A, 6), A), hsi.CalibrationTransfer()
    for new, reference, cause in [
        (table, table[:5], "same samples"),
        (table, LABELS.ravel(), "FrozenEstimator"),
        (table.iloc[:, 20:], table, "at 450-535 nm"),
        (table, table * np.nan, "NaN"),
    ]:
        with pytest.raises(ValueError, match=cause):
            transfer.fit(new, reference)


@pytest.mark.parametrize("as_pixels", [False, True])
def test_transfer_goes_before_a_saved_model(tmp_path, as_pixels):
    hsi.save_model(trained(), tmp_path / "a.skhsi", class_names={1: "sound", 2: "rot"})
    centres = np.arange(446.0, 952, 4)
    scene = hsi.Cube(other_instrument(centres).reshape(8, 6, -1), centres)
    pair = frame(other_instrument(centres, 1), centres), frame(measure(A, 6, 1), A)
    if as_pixels:
        pair = hsi.to_pixels(scene), hsi.to_pixels(cube(A))
    transfer = hsi.CalibrationTransfer(7).fit(*pair)
    joined = make_pipeline(transfer, hsi.load_model(tmp_path / "a.skhsi"))
    hsi.save_model(joined, tmp_path / "b.skhsi")
    loaded = hsi.load_model(tmp_path / "b.skhsi")
    assert loaded.class_names_ == {1: "sound", 2: "rot"}
    for model in (joined, loaded):
        assert_array_equal(model.predict(hsi.to_pixels(scene)), LABELS.ravel())
        assert_array_equal(hsi.predict_map(model, scene), LABELS)
        with pytest.raises(ValueError, match="wavelengths"):
            hsi.predict_map(model, cube(A))
        with pytest.raises(ValueError, match="check_input"):
            hsi.predict_map(model, scene.with_data(scene.data / 100))


@pytest.mark.filterwarnings("error::UserWarning")
def test_transfer_keeps_a_regressor_of_tables_whole(tmp_path):
    new, reference = frame(other_instrument(A), A + 1), frame(measure(A, 6), A)
    home = Ridge().fit(reference, reference.iloc[:, 40])
    hsi.save_model(home, tmp_path / "a.skhsi", quantity="fat")
    transfer = hsi.CalibrationTransfer(7).fit(new[:30], reference[:30])
    joined = make_pipeline(transfer, hsi.load_model(tmp_path / "a.skhsi"))
    hsi.save_model(joined, tmp_path / "b.skhsi")
    loaded = hsi.load_model(tmp_path / "b.skhsi")
    assert loaded.quantity_ == "fat"
    assert_allclose(loaded.predict(new), home.predict(reference), atol=0.002)
    values = hsi.predict_map(loaded, hsi.Cube(new.to_numpy()[None], A + 1))
    assert_allclose(values[0], loaded.predict(new))


def test_the_resampler_keeps_the_contract_of_a_step():
    source = np.linspace(500, 900, 24)
    hsi.check_step(hsi.SpectralResampler([600, 650, 700], 60, source_wavelengths=source))


def test_both_export_to_onnx(tmp_path):
    runtime = pytest.importorskip("onnxruntime")
    new = other_instrument(A)
    resampler = hsi.SpectralResampler(A + 1, source_wavelengths=A).fit(new)
    transfer = hsi.CalibrationTransfer(7, 1e-4).fit(resampler.transform(new), measure(A, 6))
    model = make_pipeline(resampler, transfer, trained())
    hsi.export_onnx(model, tmp_path / "model.onnx")
    session = runtime.InferenceSession(tmp_path / "model.onnx")
    outputs = session.run(None, {session.get_inputs()[0].name: new.astype("float32")})
    assert_allclose(outputs[1], model.predict_proba(new), atol=1e-4)
