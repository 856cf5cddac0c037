"""Runs ablation_bench on the machine's own device, with a tiny task."""

import json
import os
import subprocess
from pathlib import Path

import pytest

PROGRAM = Path(os.environ.get("LANDRACE_BIN", "build/bin")).resolve() / "ablation_bench"
TASKS = """\
name: sums
inputs: {x: "f32[16, 64]"}
compute: y = sum(x, -1)
outputs: [y]
---
name: doubled
inputs: {x: "f32[256]"}
compute: y = 2 * x
outputs: [y]
"""


def bench(folder, *flags, recordings="recordings"):
    (folder / "tasks.yaml").write_text(TASKS)
    fixed = ["--tasks", "tasks.yaml", "--recordings", recordings, "--evals", "3", "--seeds", "2"]
    return subprocess.run([PROGRAM, *fixed, *flags], cwd=folder, capture_output=True, text=True)


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ablation")
    run = bench(folder, "--only", "sums", "--live", "1")
    assert run.returncode == 0, run.stderr
    return folder, run


def test_searches_share_measurements_but_for_the_live_ones(measured):
    _, run = measured
    results = json.loads(run.stdout)

    def final_times(section):
        (task,) = results[section]["tasks"]
        return [ms for method in task["methods"].values() for ms in method["by_seed"]["final_ms"]]

    assert final_times("replayed") == [results["replayed"]["tasks"][0]["best_known_ms"]] * 20
    assert len(set(final_times("live"))) > 1
    assert results["live"]["replayed_summary"] == results["replayed"]["summary"]
    assert "| `hill_climbing` |" in run.stderr


def test_a_replay_gives_the_same_bytes(measured):
    folder, run = measured
    assert bench(folder, "--only", "sums", "--live", "1", "--replay_only").stdout == run.stdout


def test_a_replay_leaves_out_a_task_that_was_not_recorded(measured):
    folder, _ = measured
    run = bench(folder, "--replay_only")
    results = json.loads(run.stdout)
    assert run.returncode == 1
    assert [task["name"] for task in results["left_out"]] == ["doubled"]
    assert [task["name"] for task in results["replayed"]["tasks"]] == ["sums"]


def test_a_run_that_was_killed_within_a_record_measures_only_what_it_lacks(measured, tmp_path):
    folder, first = measured
    whole = (folder / "recordings").read_bytes()
    (tmp_path / "recordings").write_bytes(whole[:-5])
    flags = ["--only", "sums", "--live", "1"]
    assert bench(tmp_path, *flags, "--replay_only").returncode == 1
    resumed = bench(tmp_path, *flags)
    assert resumed.returncode == 0, resumed.stderr
    assert json.loads(resumed.stdout)["replayed"] == json.loads(first.stdout)["replayed"]
    assert len((tmp_path / "recordings").read_bytes()) == pytest.approx(len(whole), abs=100)
    assert bench(tmp_path, *flags, "--replay_only").stdout == resumed.stdout


def test_a_file_of_something_else_is_refused_and_kept(tmp_path):
    run = bench(tmp_path, recordings="tasks.yaml")
    assert (run.returncode, run.stderr) == (1, "tasks.yaml holds no recordings\n")
    assert (tmp_path / "tasks.yaml").read_text() == TASKS


@pytest.mark.parametrize(
    ("flag", "cause"), [("--only=sum", "has no task 'sum'"), ("--seeds=1", "--seeds of at least 2")]
)
def test_a_mistaken_flag_is_named(measured, flag, cause):
    run = bench(measured[0], flag, "--replay_only")
    assert (run.returncode, run.stdout) == (1, "")
    assert cause in run.stderr
