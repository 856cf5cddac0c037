"""Workers that share a card through LANDRACE_TURNS."""

import os

import pytest
from landrace_processes import TASK, landrace


@pytest.mark.parametrize("limit", [("--evals", 8), ("--budget", "3s")])
def test_two_workers_of_one_search_do_not_wait_for_each_other_for_ever(tmp_path, limit):
    (tmp_path / "scale.yaml").write_text(TASK)
    words = "--target", "opencl", "--local-workers", 2, "--knowledge", "none", "--no-early-stop"
    turns = os.environ | {"LANDRACE_TURNS": str(tmp_path / "turns")}
    (task,) = landrace("run", "scale.yaml", *words, *limit, cwd=tmp_path, env=turns)["tasks"]
    assert task["best"]["confirmed"]
    assert (tmp_path / "turns").exists()
