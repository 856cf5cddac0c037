"""The recipes of docs/architecture.md name files and code that exist."""

import re

from manual import ROOT, prose

SPANS = set(re.findall(r"`([^`]+)`", prose("docs/architecture.md")))
FOLDERS = [file.parent for file in ROOT.glob("*/CMakeLists.txt")] + [ROOT / "python"]
SOURCES = [
    file
    for folder in FOLDERS
    for file in folder.rglob("*")
    if file.suffix in (".h", ".cc", ".py", ".proto")
]


def test_every_path_is_there():
    paths = [span for span in SPANS if re.fullmatch(r"[\w/]+(/|\.(h|cc|cl|py|proto|json))", span)]
    assert "emitters/registry.cc" in paths
    # Where its folder has been named, a file or a subfolder goes by its last part.
    parts = {part for file in SOURCES for part in (file.name, f"{file.parent.name}/")}
    assert [path for path in paths if not (ROOT / path).exists() and path not in parts] == []


def test_every_name_is_in_the_code():
    words = {word for file in SOURCES for word in re.findall(r"\w+", file.read_text())}
    names = [span for span in SPANS if re.fullmatch(r"\w+(::\w+|\.[A-Z]\w+)?", span)]
    assert "TaskSearch::NextJob" in names
    assert [name for name in names if not words.issuperset(re.findall(r"\w+", name))] == []
