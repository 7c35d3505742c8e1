import importlib
import pkgutil
import re
from pathlib import Path

import pytest

import nearsight

REPOSITORY = Path(__file__).parents[1]
PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]


def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", own.lower()).replace(" ", "-") for own in headings}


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


def test_every_public_name_is_in_the_manual():
    manual = "".join(page.read_text() for page in PAGES)
    packages = [own.name for own in pkgutil.iter_modules(nearsight.__path__, "nearsight.")]
    modules = [importlib.import_module(name) for name in packages if "._" not in name]
    names = {name for module in [nearsight, *modules] for name in module.__all__}
    assert {name for name in names if not re.search(rf"[`.]{name}\b", manual)} == set()
