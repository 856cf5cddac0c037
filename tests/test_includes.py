"""Includes between folders point one way, as docs/architecture.md says."""

import re
from collections import defaultdict
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
INCLUDE = re.compile(r'^#include "([^"]+/[^"]+)"', re.M)
BUILD_ORDER = re.search(r"foreach\(folder ([^)]+)", (ROOT / "CMakeLists.txt").read_text())[
    1
].split()


def includes():
    folders = [*BUILD_ORDER, "bench"]
    for folder in folders:
        for file in (ROOT / folder).rglob("*"):
            if file.suffix in (".h", ".cc"):
                for included in INCLUDE.findall(file.read_text()):
                    if included.partition("/")[0] in folders:
                        yield str(file.relative_to(ROOT)), included


def folder_graph(pairs):
    """Each folder, with the siblings that any file below it includes."""
    graph = defaultdict(set)
    for file, included in pairs:
        folders = (reversed(Path(path).parents) for path in (file, included))
        for ours, theirs in zip(*folders, strict=False):
            if ours != theirs:
                graph[str(ours)].add(str(theirs))
                break
    return graph


def entwined(pairs):
    """The subfolders that include their parent's own files, and that those lead to."""
    pairs = list(pairs)
    used, users = set(), set()
    for file, included in pairs:
        ours, theirs = Path(file).parent, Path(included).parent
        if ours in theirs.parents:
            used.add(str(ours / theirs.parts[len(ours.parts)]))
        if theirs in ours.parents:
            users.add(str(theirs / ours.parts[len(theirs.parts)]))
    graph = folder_graph(pairs)
    while more := {sibling for folder in used for sibling in graph[folder]} - used:
        used |= more
    return used & users


def cycle_in(graph):
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return set(error.args[1])
    return set()


def test_no_folders_include_each_other():
    graph = folder_graph(includes())
    assert "bench/knowledge" in graph["bench/ablation"]
    assert "cli/access" in graph["cli/dashboard"]
    assert cycle_in(graph) == set()


def test_a_cycle_is_found_through_a_third_folder_and_at_any_depth():
    chain = [("a/x/1.cc", "a/y/2.h"), ("a/y/deep/3.cc", "a/z/4.h"), ("a/z/4.h", "b/5.h")]
    assert cycle_in(folder_graph(chain)) == set()
    assert cycle_in(folder_graph([*chain, ("a/z/4.h", "a/x/1.h")])) == {"a/x", "a/y", "a/z"}
    assert cycle_in(folder_graph([*chain, ("b/5.h", "a/6.h")])) == {"a", "b"}


def test_no_subfolder_and_its_parent_include_each_other():
    assert entwined(includes()) == set()


def test_a_cycle_with_a_parent_is_found_through_a_sibling_and_at_any_depth():
    chain = [("a/1.cc", "a/x/deep/2.h"), ("a/x/2.cc", "a/y/3.h"), ("a/z/4.cc", "a/1.h")]
    assert entwined(chain) == set()
    assert entwined([*chain, ("a/x/deep/2.h", "a/1.h")]) == {"a/x"}
    assert entwined([*chain, ("a/y/3.h", "a/z/4.h")]) == {"a/z"}


def test_the_manual_lists_what_each_folder_includes():
    manual = (ROOT / "docs/architecture.md").read_text()
    rows = dict(re.findall(r"^\| `(\w+)/` \|.*\|(.*)\|$", manual, re.M))
    assert list(rows) == BUILD_ORDER
    graph = folder_graph(includes())
    for place, (folder, cell) in enumerate(rows.items()):
        above = set(BUILD_ORDER[:place])
        named = set(re.findall(r"`(\w+)`", cell))
        listed = above - named if "All but" in cell else named
        assert graph[folder] <= above, folder
        assert graph[folder] - {"proto", "task"} == listed - {"proto", "task"}, folder
