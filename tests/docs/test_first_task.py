"""The page for newcomers holds on a real device, from its task file to its Python."""

import re
import sys

from manual import blocks, commands
from reader import LANDRACE, Reader

PAGE = "docs/first-task.md"


def labels_of(report):
    return re.findall(r"^  (\S.{8}) ", report, re.M)


def test_the_task_gives_the_report_shown_and_an_export_that_agrees_with_pytorch(tmp_path):
    shown = {block.language: block.text for block in blocks(PAGE)}
    (tmp_path / "add_norm.yaml").write_text(shown["yaml"])
    (run,) = (one.words for one in commands(PAGE) if one.words[0] == "run")
    (export,) = (one.words for one in commands(PAGE) if "torch" in one.words)
    with Reader(tmp_path) as reader:
        search = reader.start(LANDRACE, *run, "--evals", "2", "--target", "opencl")
        said = search.stdout.read()
        assert search.wait() == 0, said
        assert [one for one in labels_of(said) if one.strip() != "note"] == labels_of(shown["text"])
        assert shown["text"].splitlines()[1] in said.splitlines()
        reader.ask(*export)
        python = reader.start(sys.executable, "-c", shown["python"] + "print('agrees')")
        assert python.stdout.read().endswith("agrees\n")
