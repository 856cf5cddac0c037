"""The manual's links lead somewhere."""

import re

from manual import PAGES, ROOT, anchors, prose


def relative_links(page):
    """The line, file and anchor of each."""
    for line, text in enumerate(prose(page).splitlines(), 1):
        for target in re.findall(r"\]\(([^) ]+)", re.sub(r"`[^`]*`", "", text)):
            if not re.match(r"[a-z]+:", target):
                file, _, anchor = target.partition("#")
                yield line, ((ROOT / page).parent / file if file else ROOT / page).resolve(), anchor


def test_every_relative_link_has_its_file_and_its_heading():
    links = [(page, *link) for page in PAGES for link in relative_links(page)]
    assert any(anchor for *_, anchor in links)
    broken = [
        f"{page}:{line}: {file.name}#{anchor}"
        for page, line, file, anchor in links
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert not broken, "\n".join(broken)


def test_the_readme_links_to_every_page():
    linked = {file for _, file, _ in relative_links("README.md")}
    assert [page for page in PAGES[1:] if ROOT / page not in linked] == []
