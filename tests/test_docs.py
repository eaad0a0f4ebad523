"""The code in the README and the manual runs, and their lists are complete."""

import re
from pathlib import Path

import pytest
from matplotlib import pyplot

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
MANUAL = sorted([*ROOT.glob("docs/*.md"), *ROOT.glob("docs/tutorials/*.md")])
PAGES = [p for p in [ROOT / "README.md", *MANUAL] if BLOCK.search(p.read_text())]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "example"}
    for block in BLOCK.findall(page.read_text()):
        exec(compile(block, page.name, "exec"), names)
    pyplot.close("all")
    assert "hsi" in names


def test_the_readme_links_to_every_page_and_to_nothing_else():
    links = re.findall(r"\]\((docs/[^)#]+\.md)", (ROOT / "README.md").read_text())
    assert {ROOT / link for link in links} == set(MANUAL) - {ROOT / "docs/index.md"}


def test_the_architecture_lists_every_package():
    listed = re.findall(r"^\| `(\w+)` \|", (ROOT / "docs/architecture.md").read_text(), re.M)
    assert sorted(listed) == sorted(p.parent.name for p in ROOT.glob("sk_hsi/*/__init__.py"))
