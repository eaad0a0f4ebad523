from pathlib import Path

import pytest
from sklearn.base import clone
from sklearn.model_selection import ParameterGrid

import sk_hsi as hsi
from sk_hsi.auto._space import as_distributions, as_grid, expand
from sk_hsi.auto._space_steps import STEPS, Range

STORED = Path(__file__).parents[1] / "data" / "space_format_1.toml"
PLS = 'classifier = "PLSDAClassifier"'


def candidates(space, *args):
    pipeline, branches = expand(space, *args)
    made = (clone(pipeline).set_params(**params) for params in ParameterGrid(as_grid(branches)))
    return [[type(s).__name__ for _, s in one.steps if s != "passthrough"] for one in made]


def test_the_stored_space_opens():
    pipeline, branches = expand(hsi.read_space(STORED), [("spikes", hsi.SpikeRemover())], seed=7)
    assert list(pipeline.named_steps) == ["diagnosed_spikes", "spectral", "reduce", "classifier"]
    sizes = [[len(stage) for stage in branch.values()] for branch in branches]
    assert sizes == [[1, 1, 1, 2], [1, 1, 1, 2], [1, 4, 1, 3]]
    assert branches[0]["classifier"][1].step.scales == [3, 10]
    assert [choice.step.window_length for choice in branches[2]["spectral"][2:]] == [7, 11]
    assert branches[2]["reduce"][0].step.transformer.n_components == 8
    svm, *smoothers = branches[2]["classifier"]
    assert svm.ranges == {"C": (0.1, 1000, True)}
    forests = [smoother.step.estimator for smoother in smoothers]
    assert [(one.max_depth, one.random_state) for one in forests] == [(None, 7), (8, 7)]
    assert as_distributions(branches)[2]["classifier"][0][1]["C"].median() == pytest.approx(10)


def test_ranges_include_both_ends():
    assert list(Range(2, 4).distribution()) == [2, 3, 4]
    assert Range(2, 4.0).distribution().support() == (2, 4)
    whole = Range(1, 10_000, log=True).distribution()
    assert (whole[0], whole[-1]) == (1, 10_000)
    assert sorted(whole)[len(whole) // 2] < 500


@pytest.mark.parametrize("name", STEPS)
def test_every_listed_step_can_be_made(name):
    wraps = name in ("SpatialSmoother", "ObjectVote", "ObjectMean", "OpenSetClassifier")
    entry = {"step": name, **({"estimator": "GaussianNB"} if wraps else {})}
    entry |= {"wavelengths": [[500, 600]]} if name == "SpectralResampler" else {}
    last = wraps or name.endswith(("Classifier", "NB", "Analysis", "Regression"))
    table = {"classifier": entry} if last else {"first": entry, "classifier": "GaussianNB"}
    if name.endswith(("Regressor", "Ridge", "SVR")):
        table = {"regressor": entry}
    assert name in repr(expand({"pipeline": [table]})[0])


def test_the_default_spaces():
    clean = candidates(hsi.default_space())
    treated = candidates(hsi.default_space(), [("spikes", hsi.SpikeRemover())])
    assert clean[0] == ["PLSDAClassifier"]
    assert ["SpectralSpatialClassifier"] in clean
    assert ["SpikeRemover", "SpectralSpatialClassifier"] in treated
    assert [steps for steps in treated if "SpikeRemover" not in steps] == clean
    assert candidates(hsi.default_space(images=False))[0] == ["PLSDAClassifier"]


def stage(text):
    return f"[[pipeline]]\nfirst = {text}\n{PLS}"


MANY = list(range(1, 40))
FAULTS = {
    "[[pipelines]]": "Did you mean 'pipeline'",
    "": r"needs one or more \[\[pipeline",
    "[[pipeline]": "line 1|end of document",
    f"format = 2\n[[pipeline]]\n{PLS}": "not in format 1",
    '[[pipeline]]\nclasifier = "GaussianNB"': "Did you mean 'classifier'",
    f"[[pipeline]]\ndiagnose = true\n{PLS}": "Did you mean 'diagnosis'",
    f'[[pipeline]]\ndiagnosis = "yes"\n{PLS}': "true, false",
    '[[pipeline]]\nfirst = "SNV"': "needs a classifier",
    '[[pipeline]]\nclassifier = "svm"': "Did you mean 'SVMClassifier'",
    '[[pipeline]]\nclassifier = "SNV"': "SNV is no classifier",
    '[[pipeline]]\nclassifier = "ObjectVote"': "needs estimator",
    f'[[pipeline]]\nsteps = "SNV"\n{PLS}': "is taken",
    f'[[pipeline]]\na__b = "SNV"\n{PLS}': "cannot name a stage",
    stage('"SNV"\nb = "MSC"') + f'\n[[pipeline]]\nb = "SNV"\nfirst = "MSC"\n{PLS}': "b and first",
    stage('"SavitskyGolay"'): "stage 'first'.*Did you mean 'SavitzkyGolay'",
    stage('"sklearn.preprocessing.Normalizer"'): "is not a step",
    stage('"GaussianNB"'): "belongs in the stage 'classifier'",
    stage("3"): "'3' is not a step",
    stage("[]"): "empty list",
    stage('{ stepp = "SNV" }'): "Did you mean 'step'",
    stage('{ step = "MNF", n_component = 3 }'): "Did you mean 'n_components'",
    stage('{ step = "MNF", n_components = -3 }'): "'n_components' parameter of MNF",
    stage('{ step = "MNF", n_components = { low = 0, high = 3 } }'): "parameter of MNF",
    stage('{ step = "MNF", n_components = { low = 3, hihg = 9 } }'): "Did you mean 'high'",
    stage('{ step = "MNF", n_components = { low = 3, high = inf } }'): "low < high",
    stage('{ step = "MorphologicalProfile", sizes = [2, 3] }'): r"\[\[...\]\]",
    stage(f'{{ step = "SavitzkyGolay", polyorder = {MANY}, delta = {MANY} }}'): "1,000 choices",
    stage("[" * 20 + "]" * 20): "12 levels",
    stage("[\n" * 5000 + "]\n" * 5000): "nest",
    "a." * 5000 + "a = 1": "12 levels",
    "# a comment\n" * 90_000: "1,048,576 bytes",
    f"[[pipeline]]\n{PLS}\n" * 51: "50 pipelines",
}


@pytest.mark.parametrize(("text", "message"), FAULTS.items(), ids=range(len(FAULTS)))
def test_a_faulty_file_is_refused_with_its_cause(text, message, tmp_path):
    (path := tmp_path / "space.toml").write_text(text)
    with pytest.raises(ValueError, match=f"space.toml.*({message})"):
        hsi.read_space(path)


def test_a_vast_grid_is_counted_and_not_made():
    table = {f"stage{n}": ["none", "SNV", "MSC"] for n in range(19)}
    with pytest.raises(ValueError, match="1,162,261,467 candidates"):
        candidates({"pipeline": [{**table, "classifier": "GaussianNB"}]})
    with pytest.raises(ValueError, match="range cannot be tried in full"):
        candidates(hsi.read_space(STORED))
