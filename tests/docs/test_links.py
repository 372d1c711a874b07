import re

import pytest

from tests.docs.pages import PAGES, ROOT


def prose_of(page):
    return re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)


def links_in(page):
    links = re.findall(r"\]\(([^)\s]+)\)", prose_of(page))
    return [link.partition("#")[::2] for link in links if "://" not in link]


def anchors_in(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for path, anchor in links_in(page):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors_in(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    linked = {ROOT / path for path, _ in links_in(ROOT / "README.md")}
    assert set(PAGES[1:]) <= linked
