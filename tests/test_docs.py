"""The code in the README and the manual runs, and their lists are complete."""

import re
import runpy
from pathlib import Path

import pytest
from matplotlib import pyplot

ROOT = Path(__file__).parents[1]
EXTENSION = runpy.run_path(str(ROOT / "docs/_ext/examples.py"))
BLOCK = EXTENSION["BLOCK"]
MANUAL = sorted([*ROOT.glob("docs/*.md"), *ROOT.glob("docs/tutorials/*.md")])
NAMES = {page: page.relative_to(ROOT / "docs").with_suffix("").as_posix() for page in MANUAL}
# Building the manual runs the other pages, and `make test` builds it.
NOT_RUN_IN_BUILD = [p for p in MANUAL if not NAMES[p].startswith(EXTENSION["RUN_IN_BUILD"])]
PAGES = [p for p in [ROOT / "README.md", *NOT_RUN_IN_BUILD] if BLOCK.search(p.read_text())]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "example"}
    for block in BLOCK.findall(page.read_text()):
        exec(compile(block, page.name, "exec"), names)
    pyplot.close("all")
    assert "hsi" in names


def test_what_the_readme_links_to_exists():
    links = re.findall(r"\]\((docs/[^)#]+)", (ROOT / "README.md").read_text())
    assert links
    assert [link for link in links if not (ROOT / link).exists()] == []


def test_the_index_links_to_every_page():
    links = re.findall(r"\]\(([^)#]+)\.md", (ROOT / "docs/index.md").read_text())
    assert set(links) == set(NAMES.values()) - {"index"}


def test_the_modules_and_files_that_the_manual_names_exist():
    text = "".join(page.read_text() for page in [ROOT / "README.md", *MANUAL])
    modules = re.findall(r"python -m ((?:benchmarks|tests)\.[\w.]+)", text)
    paths = re.findall(r"`((?:benchmarks|tests|sk_hsi)/[\w./]+)`", text)
    assert modules
    assert paths
    paths += [module.replace(".", "/") + ".py" for module in modules]
    assert [path for path in paths if not (ROOT / path).exists()] == []


def test_the_architecture_lists_every_package():
    listed = re.findall(r"^\| `(\w+)` \|", (ROOT / "docs/architecture.md").read_text(), re.M)
    assert sorted(listed) == sorted(p.parent.name for p in ROOT.glob("sk_hsi/*/__init__.py"))
