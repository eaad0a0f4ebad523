"""Write the API reference's table of contents from the public names."""

import inspect
from pathlib import Path

import sk_hsi

# The order of the manual's tasks. A package that is missing here comes last.
FIRST = [
    "core",
    "io",
    "datasets",
    "sensors",
    "diagnosis",
    "cleaning",
    "preprocessing",
    "reduction",
    "spatial",
    "classifiers",
    "regression",
    "objects",
    "detection",
    "metrics",
    "model_selection",
    "auto",
    "report",
    "inference",
    "export",
    "recipes",
]

HEAD = """\
API reference
=============

Every name imports from ``sk_hsi``, as in ``hsi.SNV``, and from its package. Estimators also have
scikit-learn's usual methods, such as ``get_params``, ``set_params`` and ``score``.

.. currentmodule:: sk_hsi
"""
SECTION = """
{name}
{rule}

{summary}

.. autosummary::
   :toctree:
   :nosignatures:

   {members}
"""


def write_contents(app, config):
    """Write api/index.rst, from which autosummary makes a page for each name."""
    packages = [name for name in sk_hsi.__all__ if inspect.ismodule(getattr(sk_hsi, name))]
    text = HEAD
    for name in dict.fromkeys(FIRST + packages):
        package = getattr(sk_hsi, name)
        members = "\n   ".join(package.__all__)
        text += SECTION.format(
            name=name, rule="-" * len(name), summary=package.__doc__, members=members
        )
    contents = Path(app.srcdir, "api", "index.rst")
    contents.parent.mkdir(exist_ok=True)
    contents.write_text(text)


def skip_foreign(app, what, name, member, skip, options):
    """Leave out methods inherited from other libraries, which have manuals of their own."""
    home = getattr(getattr(member, "fget", member), "__module__", None) or "sk_hsi"
    return True if what == "class" and not home.startswith("sk_hsi") else None


def setup(app):
    """Register with Sphinx."""
    app.connect("config-inited", write_contents)
    app.connect("autodoc-skip-member", skip_foreign)
