import re

import pytest

from framework.cli.reference import page
from framework.cli.registry import SCHEMAS, known_keys
from tests.launching import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]
SETTINGS = (ROOT / "docs/reference/settings.md").read_text("utf-8")


def test_the_reference_is_what_the_schemas_give():
    assert page() == SETTINGS, "Run: make docs"


def test_it_explains_every_setting():
    rows = re.findall(r"^\| `([\w.]+)` \|.*\| (.*) \|$", SETTINGS, re.M)
    keys = {key for recipe in SCHEMAS for key in known_keys(recipe)}
    groups = {key.rpartition(".")[0] for key in keys} | {"model"}
    assert keys - groups - {key for key, meaning in rows if meaning} == set()


def anchors(path):
    headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(path):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", path.read_text("utf-8")):
        target = path.parent / name if name else path
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


def test_messages_and_comments_name_pages_that_exist():
    files = [*ROOT.glob("framework/**/*.py"), *ROOT.glob("conf/**/*.yaml")]
    named = {x for file in files for x in re.findall(r"docs/[\w/-]+\.md", file.read_text("utf-8"))}
    assert named and [name for name in named if not (ROOT / name).exists()] == []
