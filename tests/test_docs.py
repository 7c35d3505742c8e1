import pkgutil
import re
from pathlib import Path

import pytest

import nearsight

REPOSITORY = Path(__file__).parents[1]
PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").rglob("*.md"))]


def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


@pytest.mark.parametrize("page", ["papers.md", "extending.md"])
def test_named_code_exists(page):
    names = re.findall(r"`(\w+(?:\.\w+)+)`", (REPOSITORY / "docs" / page).read_text())
    assert len(names) > 10
    for name in names:
        pkgutil.resolve_name(f"nearsight.{name}")


def test_the_examples_in_the_library_page_run(demo, tmp_path, monkeypatch):
    text = (REPOSITORY / "docs/library.md").read_text()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("nearsight.datasets.load_dataset", lambda name: demo)
    namespace = {}
    for block in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(block.replace("resnet50", "resnet18"), namespace)
    assert namespace["captions"][0] in {text for item in demo.split() for text in item.captions}


def test_the_citation_has_the_current_version():
    assert f"\nversion: {nearsight.__version__}\n" in (REPOSITORY / "CITATION.cff").read_text(
        "utf-8"
    )
