"""A sorter must give, line by line, what its model gives on the whole scan."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis as LDA
from sklearn.ensemble import VotingClassifier
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import sk_hsi as hsi

TRAYS = {"n_objects": 9, "mixed": True, "shape": (60, 48), "radius": 4, "n_bands": 16}


def sort(sorter, scan, heights):
    """Push a scan through one buffer, as a camera does, and note when each object came."""
    tables, top, buffer = [], 0, np.empty_like(scan)
    while top < len(scan):
        for height in heights:
            block = buffer[: len(scan[top : top + height])]
            block[:] = scan[top : top + height]
            top += len(block)
            tables.append(sorter.push(block[0] if len(block) == 1 else block).assign(after=top))
            buffer[:] = 0
    return pd.concat([*tables, sorter.flush().assign(after=top)], ignore_index=True)


def assert_same_objects(live, model, cube, with_shares=True):
    """Compare with the table of the model's map of the whole scan."""
    labels, confidence = hsi.predict_map(model, cube, fill=-9), None
    if with_shares:
        confidence = hsi.predict_map(model, cube, method="predict_proba").max(axis=2)
    whole = hsi.object_table(labels, confidence=confidence, fill=-9)
    assert live["object"].tolist() == list(range(1, len(whole) + 1))
    assert [name for name in live if name in whole] == list(whole)
    live, whole = (
        table[list(whole)].drop(columns="object").sort_values(["top", "left", "pixels", "col"])
        for table in (live, whole)
    )
    np.testing.assert_allclose(live.to_numpy(float), whole.to_numpy(float), rtol=1e-4, atol=1e-4)


def vote(*steps):
    return hsi.ObjectVote(make_pipeline(*steps, hsi.PLSDAClassifier(3)))


@pytest.fixture(scope="module")
def training():
    trays = hsi.make_trays(4, random_state=0, **TRAYS)
    return hsi.labelled_pixels(trays.cubes, trays.labels)[:2]


@pytest.fixture(scope="module")
def belt():
    trays = hsi.make_trays(1, n_foreign=2, touching=0.5, random_state=1, **TRAYS)
    raw, white, dark = (np.array(cubes[0].data) for cubes in (trays.raw, trays.white, trays.dark))
    # The scan starts and ends in the midst of objects.
    return raw[8:-8], white, dark


@pytest.fixture(scope="module")
def model(training):
    return make_pipeline(hsi.BackgroundRemover(), hsi.SNV(), vote()).fit(*training)


def reflectance(raw, white, dark):
    return hsi.ReflectanceCalibrator(white, dark, layout="lines").calibrate(raw)


# Belt, two products, no data, and a glint that ExposureFilter masks.
PALETTE = np.array([[0.1, 0.1], [0.9, 0.2], [0.9, 0.6], [np.nan, np.nan], [0.9, 1.4]], np.float32)


@pytest.fixture(scope="module")
def drawn_models():
    picture = np.zeros((5, 9), int)
    picture[1:4, 1:4], picture[1:4, 5:8] = 1, 2
    cube = PALETTE[picture] + np.random.default_rng(0).normal(0, 0.1, (5, 9, 2))
    X, y, _ = hsi.labelled_pixels(cube, picture)
    return [
        make_pipeline(
            hsi.BackgroundRemover(0, threshold=0.5, min_size=min_size),
            hsi.ExposureFilter(None, 1.3),
            hsi.ObjectVote(hsi.PLSDAClassifier(1)),
        ).fit(X, y)
        for min_size in (1, 4)
    ]


@settings(max_examples=40, deadline=None)
@given(
    seed=st.integers(0, 2**16),
    shape=st.tuples(st.integers(1, 24), st.integers(1, 16)),
    cover=st.sampled_from([0.2, 0.45, 0.6, 0.8]),
    heights=st.lists(st.integers(1, 9), min_size=1, max_size=3),
    which=st.integers(0, 1),
)
def test_any_picture_in_any_blocks(drawn_models, seed, shape, cover, heights, which):
    shares = [0.97 - cover, 0.55 * cover, 0.4 * cover, 0.03, 0.05 * cover]
    scan = PALETTE[np.random.default_rng(seed).choice(5, shape, p=shares)]
    sorter = hsi.LineScanSorter(drawn_models[which])
    live = sort(sorter, scan, heights)
    assert_same_objects(live, drawn_models[which], scan)
    at_once = sort(sorter, scan, [len(scan)])
    pd.testing.assert_frame_equal(live.drop(columns="after"), at_once.drop(columns="after"))


def test_holes_and_u_shapes_come_once_and_at_once(drawn_models):
    picture = """
        ................
        .1...1..2222222.
        .1...1..2.....2.
        .1...1..2.111.2.
        .11111..2.....2.
        ........2222222.
        .22222..........
        .2...2.....1....
        .2...2..........
        .2..............
        ................
    """
    scan = PALETTE[[[".12".index(pixel) for pixel in line] for line in picture.split()]]
    live = sort(hsi.LineScanSorter(drawn_models[1]), scan, [1])
    assert live[["pixels", "top", "bottom", "after"]].to_numpy().tolist() == [
        [11, 1, 5, 6],
        [35, 1, 6, 7],
        [10, 6, 10, 11],
    ]


def finder():
    return hsi.ObjectFinder()


def unknown(*steps):
    return hsi.OpenSetClassifier(make_pipeline(*steps))


def repair():
    dead = np.zeros((48, 16), bool)
    dead[::3, 5] = True
    return hsi.DeadPixelRepair(mask=dead)


MODELS = {
    "the search's vote": lambda: make_pipeline(finder(), unknown(hsi.SNV(), vote())),
    "the search's mean": lambda: make_pipeline(
        finder(), unknown(hsi.Pixelwise(PCA(5)), hsi.ObjectMean(LDA()))
    ),
    "all inside a vote": lambda: vote(hsi.BackgroundRemover(min_size=20), hsi.SNV(), PCA(4)),
    "all inside a mean": lambda: hsi.ObjectMean(
        make_pipeline(finder(), hsi.SNV(), StandardScaler(), LDA())
    ),
    "all inside unknown": lambda: unknown(repair(), hsi.SpikeRemover(), finder(), vote()),
    "unknown pixels vote": lambda: hsi.ObjectVote(unknown(finder(), hsi.SNV(), LDA())),
    "unknown means": lambda: make_pipeline(finder(), hsi.ObjectMean(unknown(LDA()))),
    "no probabilities": lambda: make_pipeline(finder(), hsi.ObjectVote(RidgeClassifier())),
    "late repair": lambda: make_pipeline(hsi.ExposureFilter(), finder(), repair(), vote()),
    "a search": lambda: GridSearchCV(
        make_pipeline(hsi.BackgroundRemover(), vote()), {"backgroundremover__min_size": [9]}, cv=2
    ),
    "pixels": lambda: make_pipeline(hsi.BackgroundRemover(), hsi.SNV(), LDA()),
    "unknown pixels": lambda: make_pipeline(finder(), unknown(hsi.SNV(), LDA())),
}


@pytest.mark.parametrize("name", MODELS)
def test_each_kind_of_model(name, training, belt):
    model, (raw, white, dark) = MODELS[name]().fit(*training), belt
    live = sort(hsi.LineScanSorter(model, white=white, dark=dark), raw, [1, 1, 7, 16])
    assert len(live) > 3
    assert_same_objects(live, model, reflectance(*belt), not name.endswith("pixels"))
    if "search's" in name or name == "all inside unknown":
        assert "unknown" in set(live["name"])
        rejected = live["distance"] > (model[-1] if "search" in name else model).threshold_
        assert (rejected == (live["name"] == "unknown")).all()


@pytest.mark.parametrize("dtype", ["uint16", "int32", "float32"])
def test_bad_elements_and_bands_of_the_references(model, belt, dtype):
    raw, white, dark = (array.copy() for array in belt)
    for bad in (np.s_[:, 10:20, model[0].band_], np.s_[:, 30], np.s_[:, :, 9]):
        white[bad] = dark[bad]
        live = sort(hsi.LineScanSorter(model, white, dark), raw.astype(dtype), [3])
        assert_same_objects(live, model, reflectance(raw, white, dark))


def test_a_model_that_calibrates_takes_counts(belt):
    raw, white, dark = belt
    trays = hsi.make_trays(2, random_state=0, **TRAYS)
    X, y, _ = hsi.labelled_pixels(trays.raw, trays.labels)
    model = make_pipeline(hsi.ReflectanceCalibrator(white, dark), finder(), vote()).fit(X, y)
    assert_same_objects(sort(hsi.LineScanSorter(model), raw, [1, 5]), model, raw)
    with pytest.raises(ValueError, match="calibrated twice"):
        hsi.LineScanSorter(model, white, dark)


def test_a_saved_model_takes_its_bands_from_a_wider_camera(tmp_path):
    trays = hsi.make_trays(2, random_state=0, **TRAYS)
    X, y, _ = hsi.labelled_pixels(trays.cubes[0][..., 3:14], trays.labels[0])
    model = make_pipeline(finder(), vote()).fit(X, y)
    hsi.save_model(model, tmp_path / "nuts.skhsi", class_names=trays.class_names)
    sorter = hsi.LineScanSorter(tmp_path / "nuts.skhsi", trays.white[1], trays.dark[1])
    live = sort(sorter, np.array(trays.raw[1].data), [4])
    assert_same_objects(live, model, trays.cubes[1])
    assert live["name"].tolist() == [trays.class_names[label] for label in live["label"]]
    from_cube = pd.concat([sorter.push(trays.raw[1]), sorter.flush()], ignore_index=True)
    pd.testing.assert_frame_equal(from_cube, live.drop(columns="after"))


def test_classes_that_are_text_in_a_tall_block(training, belt):
    names = np.array(["", "almond", "hazel", "pecan"])
    model = make_pipeline(finder(), unknown(vote())).fit(training[0], names[training[1]])
    # In double precision and the order of an ENVI file, and far too tall for one batch.
    scan = np.tile(reflectance(*belt).read(), (70, 1, 1)).astype(float)
    live = hsi.LineScanSorter(model).push(scan.transpose(0, 2, 1).copy().transpose(0, 2, 1))
    labels = hsi.predict_map(model, scan)
    whole = hsi.object_table(labels).merge(live, on=["top", "left", "pixels"])
    assert len(whole) == len(live) > 300
    assert whole["label_x"].tolist() == whole["label_y"].tolist() == whole["name"].tolist()


def test_a_jam_is_cut_and_takes_no_more_memory(drawn_models):
    sorter = hsi.LineScanSorter(drawn_models[0], max_length=50)
    jam = np.tile(PALETTE[1], (10, 200, 1))
    jam[:, [0, -1]] = PALETTE[0]
    live = sort(sorter, np.tile(jam, (12, 1, 1)), [7])
    assert live[["top", "bottom"]].to_numpy().tolist() == [[0, 50], [50, 100], [100, 120]]
    assert live["at_border"].all()
    peaks = []
    tracemalloc.start()
    for n_blocks in (20, 200):
        for _ in range(n_blocks):
            sorter.push(jam)
        peaks.append(tracemalloc.get_traced_memory()[1])
    tracemalloc.stop()
    assert peaks[1] < 1.1 * peaks[0]


def test_an_endless_object_holds_up_no_other(drawn_models):
    scan = np.tile(PALETTE[0], (40, 9, 1))
    scan[:, [0, 8]], scan[10:13, 3:6] = PALETTE[1], PALETTE[2]
    live = sort(hsi.LineScanSorter(drawn_models[0]), scan, [1])
    assert live[["label", "after", "at_border"]].iloc[0].tolist() == [2, 14, False]


def test_empty_tables_have_the_columns_and_are_the_callers_own(model, belt):
    sorter = hsi.LineScanSorter(model, *belt[1:])
    first = sorter.flush()
    first["mine"] = []
    empty, full = sorter.push(belt[0][:0]), sorter.push(belt[0])
    assert empty.empty
    pd.testing.assert_series_equal(empty.dtypes, full.dtypes)


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        (lambda: [hsi.DeadPixelRepair(), finder(), vote()], "DeadPixelRepair.*mask='camera'"),
        (lambda: [finder(), vote(hsi.RXDOutlierRemover())], "RXDOutlierRemover"),
        (lambda: [finder(), unknown(hsi.SpatialSmoother(LDA()))], "SpatialSmoother"),
        (lambda: [finder(), hsi.ObjectVote(LDA(), objects="image")], "ObjectVote takes the whole"),
        (
            lambda: [VotingClassifier([("a", make_pipeline(finder(), LDA()))])],
            "ObjectFinder inside",
        ),
        (lambda: [hsi.SNV(), LDA()], "one step that finds objects"),
    ],
)
def test_a_model_that_needs_more_than_lines_is_refused(steps, message, training):
    with pytest.raises(ValueError, match=message):
        hsi.LineScanSorter(make_pipeline(*steps()).fit(*training))


def test_wrong_lines_are_refused(model, belt):
    raw, white, dark = belt
    with pytest.raises(ValueError, match="check_input"):
        hsi.LineScanSorter(model).push(raw[0])
    sorter = hsi.LineScanSorter(model)
    sorter.push(np.zeros_like(raw[0]))
    with pytest.raises(ValueError, match="check_input"):
        sorter.push(raw[20])
    sorter = hsi.LineScanSorter(model, white, dark)
    with pytest.raises(ValueError, match="columns"):
        sorter.push(raw[0, :40])
    with pytest.raises(ValueError, match=r"shape \(cols, bands\)"):
        sorter.push(raw[0, 0])
    sorter.push(raw[0])
    with pytest.raises(ValueError, match="Each line so far"):
        sorter.push(raw[1].T)
