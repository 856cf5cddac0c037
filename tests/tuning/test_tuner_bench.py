import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import tuner
from tuner_peer import RecordedSpace

LANDRACE = Path(os.environ.get("LANDRACE_BIN", "build/bin")) / "landrace"


def test_failures_cost_an_evaluation_and_repeats_and_illegal_points_do_not():
    space = RecordedSpace({"a": [1, 2, 3, 4]}, {(1,): 4.0, (2,): float("inf"), (3,): 1.0})
    tried = [(2,), (2,), (4,), (1,), (3,)]
    assert [space.share(tried, count) for count in (1, 2, 3)] == [0, 0.25, 1]


def test_the_interval_of_all_spaces_is_over_the_means_of_seeds():
    shares = {("a", 1): 0.2, ("b", 1): 0.6, ("a", 2): 0.4, ("b", 2): 0.8}
    rows = tuner.summarise(
        {
            tuner.Run("s", Path(f"{name}.json.gz"), 100, seed): v
            for (name, seed), v in shares.items()
        }
    )
    assert {row.space: row.mean for row in rows} == pytest.approx({"a": 0.3, "b": 0.7, "all": 0.5})
    assert [row.margin for row in rows] == pytest.approx([0.196] * 3)


def test_a_verdict_is_against_the_best_peer_that_had_every_seed():
    def row(strategy, seeds, mean):
        return tuner.Row(strategy, "all", 100, seeds, mean, 0)

    peers = [row("lucky", 4, 0.99), row("best", 30, 0.9), row("other", 30, 0.8)]
    assert tuner.verdicts([row("landrace", 30, 0.89)], peers) == [
        "100 evaluations: 0.890 against the target, 0.880: met",
        "100 evaluations: 0.890 against Kernel Tuner's best, 0.900: NOT MET",
    ]


def test_the_script_replays_a_folder_with_the_real_program(tmp_path):
    cache = {str(a): {"a": a, "time": 1.0 + a} for a in range(5)}
    space = {"tune_params_keys": ["a"], "tune_params": {"a": list(range(5))}, "cache": cache}
    (tmp_path / "made-up.json").write_text(json.dumps(space))
    flags = ["--no-peer", "--seeds", "2", "--evals", "5", "--jobs", "1", "--landrace", LANDRACE]
    out = tmp_path / "out.csv"
    subprocess.run([sys.executable, tuner.__file__, tmp_path, *flags, "--out", out], check=True)
    assert "landrace,made-up,5,2,1.0000,1.0000,1.0000" in out.read_text().splitlines()
