"""Every public name is documented in full, and as it is."""

import ast
import builtins
import doctest
import inspect
import re

import pytest
from numpydoc.docscrape import NumpyDocString
from sklearn.base import BaseEstimator
from sklearn.model_selection import BaseCrossValidator

import sk_hsi as hsi

PUBLIC = {name: thing for name in hsi.__all__ if callable(thing := getattr(hsi, name))}
METHODS = {
    f"{name}.{attribute}": getattr(kind, attribute)
    for name, kind in PUBLIC.items()
    if inspect.isclass(kind)
    for attribute in dir(kind)
    if not attribute.startswith("_")
    and inspect.isroutine(inspect.getattr_static(kind, attribute))
    and (getattr(getattr(kind, attribute), "__module__", None) or "").startswith("sk_hsi")
}
# Users get these from functions, so they document attributes and no constructor.
RESULTS = {
    "AccuracyReport",
    "AreaReport",
    "Comparison",
    "RegressionReport",
    "Diagnosis",
    "ImageTags",
    "Pixels",
    "SearchOutcome",
    "Strip",
}
# These arrange other steps or pick columns, and come from no paper.
PLUMBING = {"BandSelector", "DropRows", "PipelineSearchCV", "Pixelwise"}
PLUMBING |= {"PixelwiseStep", "SpatialStep"}
SHARED_DEFAULTS = {"random_state": 0, "image_shape": None, "n_jobs": None, "buffer": 3}
# These follow their counterparts in scikit-learn.
UNSEEDED = {"ForestClassifier", "SVMClassifier", "contaminate", "make_potatoes"}


def parse(thing):
    return NumpyDocString(inspect.cleandoc(thing.__doc__ or ""))


def documented(thing):
    """Map each documented parameter to the description of its type."""
    entries = parse(thing)["Parameters"]
    return {name.strip("* "): entry.type for entry in entries for name in entry.name.split(",")}


def declared(thing):
    return {k: v for k, v in inspect.signature(thing).parameters.items() if k != "self"}


def is_method_of_a_paper(thing):
    if inspect.isclass(thing):
        return issubclass(thing, BaseEstimator | BaseCrossValidator)
    return thing.__module__.startswith("sk_hsi.metrics") or thing.__name__.startswith("compare_")


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_name_has_every_section(name):
    thing = PUBLIC[name]
    sections = parse(thing)
    assert len(sections["Summary"]) == 1
    # The doctests run it.
    assert any(line.startswith(">>> ") for line in sections["Examples"])
    if is_method_of_a_paper(thing) and name not in PLUMBING:
        assert re.search(r"\b(19|20)\d\d\b", " ".join(sections["References"]))
    if inspect.isfunction(thing) and thing.__annotations__["return"] is not None:
        assert sections["Returns"]
    if name in RESULTS:
        assert sections["Attributes"]
    else:
        assert set(documented(thing)) == set(declared(thing))


@pytest.mark.parametrize("name", PUBLIC)
def test_an_example_runs_outside_pytest(name):
    # Doctests lend an example its module's globals and pytest's fixtures, which a user lacks.
    examples = doctest.DocTestParser().get_examples(PUBLIC[name].__doc__)
    nodes = list(ast.walk(ast.parse("".join(example.source for example in examples))))
    names = [node for node in nodes if isinstance(node, ast.Name)]
    bound = {node.id for node in names if isinstance(node.ctx, ast.Store)}
    bound |= {node.asname or node.name for node in nodes if isinstance(node, ast.alias)}
    bound |= {node.name for node in nodes if isinstance(node, ast.ClassDef)}
    bound |= {node.arg for node in nodes if isinstance(node, ast.arg)}
    assert {node.id for node in names} - bound - set(dir(builtins)) == set()


@pytest.mark.parametrize("name", METHODS)
def test_a_method_documents_all_of_its_parameters_or_none(name):
    method = METHODS[name]
    assert inspect.getdoc(method)
    assert set(documented(method)) in (set(), set(declared(method)))


@pytest.mark.parametrize("name", sorted(PUBLIC.keys() - RESULTS))
def test_documented_defaults_are_the_real_ones(name):
    parameters = declared(PUBLIC[name])
    for parameter, kind in documented(PUBLIC[name]).items():
        if stated := re.search(r"default=(.*)", kind):
            assert ast.literal_eval(stated[1]) == parameters[parameter].default, parameter
        elif kind.endswith("optional"):
            assert parameters[parameter].default is not inspect.Parameter.empty, parameter


@pytest.mark.parametrize("name", sorted(PUBLIC.keys() - RESULTS - UNSEEDED))
def test_shared_parameters_are_keywords_with_one_default(name):
    parameters = declared(PUBLIC[name])
    for key in parameters.keys() & SHARED_DEFAULTS.keys():
        assert parameters[key].kind is inspect.Parameter.KEYWORD_ONLY, key
        assert parameters[key].default == SHARED_DEFAULTS[key], key
