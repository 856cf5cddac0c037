"""Runs bench/evidence.py on the machine's own device, with a tiny task."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).resolve().parents[2] / "bench/evidence.py"
LANDRACE = Path(os.environ.get("LANDRACE_BIN", "build/bin")).resolve() / "landrace"
TASK = """\
name: sums
inputs: {x: "f32[16, 64]"}
compute: y = sum(x, -1)
outputs: [y]
"""
SEARCH_PARTS = "--only=ablation,knowledge"


def evidence(folder, *flags):
    (folder / "tasks.yaml").write_text(TASK)
    small = ["--tasks=tasks.yaml", "--evals=3", "--seeds=2", "--live=0"]
    command = [sys.executable, SCRIPT, "--landrace", LANDRACE, "--work=work", "--out=out", *small]
    return subprocess.run([*command, *flags], cwd=folder, capture_output=True, text=True)


def results(folder, name):
    (file,) = (folder / "out").glob(f"{name}-*.json")
    return json.loads(file.read_text())


def test_one_command_goes_on_after_a_stop_and_measures_nothing_twice(tmp_path):
    stopped = evidence(tmp_path, SEARCH_PARTS, "--seconds=0.01")
    assert (stopped.returncode, stopped.stdout) == (3, "")
    finished = evidence(tmp_path, SEARCH_PARTS)
    assert finished.returncode == 0, finished.stderr
    ablation, warm = results(tmp_path, "ablation"), results(tmp_path, "warm-start")
    assert ablation["replayed"]["tasks"][0]["best_known_ms"] == warm["tasks"][0]["best_known_ms"]
    assert warm["knowledge"]["searches"] == 48
    assert list(warm["knowledge"]["devices"]) == ["NVIDIA H100 80GB HBM3"]
    assert ablation["landrace"].startswith("landrace ")

    recorded = (tmp_path / "work/recordings").read_bytes()
    assert evidence(tmp_path, SEARCH_PARTS).returncode == 0
    assert (tmp_path / "work/recordings").read_bytes() == recorded
    assert results(tmp_path, "warm-start")["tasks"] == warm["tasks"]


def test_a_part_that_fails_is_named_and_the_next_still_runs(tmp_path):
    finished = evidence(tmp_path, SEARCH_PARTS, "--seeds=1")
    assert finished.returncode == 1
    assert "--seeds of at least 2" in finished.stderr
    assert finished.stderr.endswith("not complete: ablation\n")
    assert results(tmp_path, "warm-start")["seeds"] == 1


def test_results_with_a_task_left_out_do_not_replace_whole_ones(tmp_path):
    assert evidence(tmp_path, "--only=ablation").returncode == 0
    (whole,) = (tmp_path / "out").iterdir()
    before = whole.read_bytes()
    huge = TASK.replace("sums", "huge").replace("16, 64", "1000000, 1000000")
    (tmp_path / "both.yaml").write_text(f"{TASK}---\n{huge}")
    assert evidence(tmp_path, "--only=ablation", "--tasks=both.yaml").returncode == 1
    assert whole.read_bytes() == before
    partial = json.loads(whole.with_stem(f"{whole.stem}-partial").read_text())
    assert [task["name"] for task in partial["left_out"]] == ["huge"]


def test_a_missing_program_fails_each_part_by_name(tmp_path):
    finished = evidence(tmp_path, SEARCH_PARTS, "--landrace=nowhere/landrace")
    assert "nowhere/ablation_bench" in finished.stderr
    assert finished.stderr.endswith("not complete: ablation, knowledge\n")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ([], "need a checkout of KernelBench"),
        (["missing"], "missing is not a folder"),
        (["--only=ablations"], "no part 'ablations'"),
        ([SEARCH_PARTS, "--seconds=nan"], "must be above 0"),
    ],
)
def test_a_mistake_is_named_before_anything_is_measured(tmp_path, flags, cause):
    finished = evidence(tmp_path, *flags)
    assert finished.returncode == 2
    assert cause in finished.stderr
    assert not (tmp_path / "work").exists()
