"""Runs warm_start_bench on the machine's own device, with tiny tasks."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

BIN = Path(os.environ.get("LANDRACE_BIN", "build/bin")).resolve()
TASK = """\
name: {}
inputs: {{x: "f32[{}, 64]"}}
compute: y = sum(x, -1)
outputs: [y]
"""
SEARCHES = ["--recordings", "recordings", "--evals", "4", "--seeds", "2"]


def run(folder, program, *flags):
    return subprocess.run([BIN / program, *flags], cwd=folder, capture_output=True, text=True)


def output(finished):
    assert finished.returncode == 0, finished.stderr
    return finished.stdout


def bench(folder, *flags):
    (folder / "training.yaml").write_text(TASK.format("taught", 24))
    (folder / "unseen.yaml").write_text(TASK.format("unseen", 16))
    tasks = ["--training", "training.yaml", "--unseen", "unseen.yaml", "--training_evals", "4"]
    return run(folder, "warm_start_bench", *tasks, *SEARCHES, *flags)


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    folder = tmp_path_factory.mktemp("warm_start")
    return folder, json.loads(output(bench(folder, "--keep", "kept")))


def exported(folder):
    return output(run(folder, "landrace", "kb", "export", "-", "--knowledge", "kept"))


def test_three_arms_are_compared_with_intervals(measured):
    _, results = measured
    (task,) = results["tasks"]
    assert [len(task[arm]["evaluations"]) for arm in ("cold", "warm", "nearest")] == [2, 2, 2]
    assert task["nearest"]["task"] == "taught"
    assert task["nearest"]["schedule"]
    assert list(results["ratios"]) == ["warm_over_cold", "nearest_over_cold", "warm_over_nearest"]
    for ratio in results["ratios"].values():
        assert 0 < ratio["evaluations"]["low"] <= ratio["evaluations"]["high"]
    assert results["knowledge"]["devices"] == {results["device"]: 4}
    assert results["knowledge"]["from_another_device"] is False


def test_a_replay_gives_the_same_results_with_training_or_with_what_it_kept(measured):
    folder, results = measured
    assert json.loads(output(bench(folder, "--replay_only"))) == results
    kept = json.loads(output(bench(folder, "--replay_only", "--knowledge", "kept")))
    assert kept == results | {"training_tasks": 0}


def test_an_export_names_the_device_and_origin_of_every_record(measured):
    folder, results = measured
    lines = [json.loads(line) for line in exported(folder).splitlines()]
    records = [line.get("attempt") or line["search"] for line in lines]
    assert len(records) == 5
    assert {(r["device"]["name"], r["origin"]["run"], r["origin"]["task"]) for r in records} == {
        (results["device"], "training", "taught")
    }


def test_knowledge_from_another_model_is_recalled_and_named(measured, tmp_path):
    folder, first = measured
    (tmp_path / "pack.jsonl").write_text(exported(folder).replace(first["device"], "another model"))
    output(run(tmp_path, "landrace", "kb", "import", "pack.jsonl", "--knowledge", "foreign"))
    shutil.copy(folder / "recordings", tmp_path)
    results = json.loads(output(bench(tmp_path, "--knowledge", "foreign")))
    assert results["knowledge"]["devices"] == {"another model": 4}
    assert results["knowledge"]["from_another_device"] is True
    assert results["tasks"][0]["nearest"]["schedule"] == first["tasks"][0]["nearest"]["schedule"]


def test_the_ablation_and_this_share_their_recordings(measured, tmp_path):
    folder, _ = measured
    shutil.copy(folder / "recordings", tmp_path)
    shutil.copy(folder / "unseen.yaml", tmp_path)
    ablation = json.loads(output(run(tmp_path, "ablation_bench", "--tasks=unseen.yaml", *SEARCHES)))
    (theirs,) = ablation["replayed"]["tasks"]
    results = json.loads(output(bench(tmp_path)))
    (ours,) = results["tasks"]
    assert ours["best_known_ms"] == theirs["best_known_ms"]
    needed = theirs["methods"]["map_elites"]["by_seed"]["evaluations_needed"]
    assert ours["cold"]["evaluations"] == needed


@pytest.mark.parametrize(("flag", "ratios"), [("--nonearest", ["warm_over_cold"]), ("--quick", [])])
def test_an_arm_that_is_left_out_has_no_ratios(measured, flag, ratios):
    results = json.loads(output(bench(measured[0], "--replay_only", flag)))
    assert "nearest" not in results["tasks"][0]
    assert list(results["ratios"] or []) == ratios


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--knowledge=missing"], "missing holds no knowledge"),
        (["--knowledge=old", "--keep=new"], "need training"),
        (["--seeds=0"], "must be at least 1"),
    ],
)
def test_a_mistaken_flag_is_named_before_a_device_is_opened(tmp_path, flags, cause):
    finished = bench(tmp_path, *flags)
    assert (finished.returncode, finished.stdout) == (1, "")
    assert cause in finished.stderr
    assert not (tmp_path / "recordings").exists()
