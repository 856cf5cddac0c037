"""`run --from`, `compare`, `backup` and a full disk, with stand-in workers."""

import json
import resource
import shutil
import subprocess

import pytest
from landrace_processes import (
    LANDRACE,
    ROOT,
    TASK,
    audit,
    landrace,
    planned,
    read_until,
    results_in,
    stand_ins,
    started,
    with_stand_ins,
)
from private_machines import require, wait_for

FLAGS = ["--no-early-stop", "--knowledge", "none", "--seed", 1]


def search(out, *words):
    return with_stand_ins(out, "run", *words, "--out", out, *FLAGS, "--candidates")


def files_of(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def inherited(task):
    return [candidate for candidate in task["candidates"] if candidate["emitter"] == "inherited"]


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    folder = tmp_path_factory.mktemp("old")
    (folder / "scale.yaml").write_text(TASK.replace("16", "4096").replace("64", "4096"))
    return folder / "run", search(folder / "run", folder / "scale.yaml", "--evals", 24)


def test_the_same_task_and_device_keep_the_old_results_and_leave_the_old_run_alone(old, tmp_path):
    run, report = old
    before = files_of(run)
    new = search(tmp_path / "new", "--from", run, "--evals", 2)
    [task], [old_task] = new["tasks"], report["tasks"]
    assert task["evaluations"] == 2 and new["origin"] == str(run)
    old_times = {elite["ms"] for elite in old_task["elites"] if elite["id"] != 1}
    assert old_times and old_times <= {candidate["ms"] for candidate in inherited(task)}
    assert task["best"]["confirmed"]
    assert len(audit(tmp_path / "new")) == 2 + len(inherited(task))
    assert "inside" in landrace("run", "--from", run, "--out", run / "new", status=2)["error"]
    assert files_of(run) == before


def test_other_sizes_or_another_device_measure_the_elites_again(old, tmp_path):
    run, report = old
    old_times = {candidate["ms"] for candidate in report["tasks"][0]["candidates"]}
    [task] = search(tmp_path / "wide", "--from", run, "--set", "cols=8192", "--evals", 9)["tasks"]
    assert task["dims"]["cols"] == 8192 and task["evaluations"] == len(task["candidates"]) == 9
    assert inherited(task) and not old_times & {candidate["ms"] for candidate in inherited(task)}

    flags = ["--set", "rows=8", "--set", "cols=64", "--target", "opencl", "--evals", 2]
    flags += ["--candidates", *FLAGS]
    [task] = landrace("run", "--from", run, "--out", tmp_path / "cpu", *flags)["tasks"]
    assert [candidate["verdict"] for candidate in inherited(task)] == ["correct"]
    assert task["driver"]


def test_another_size_of_one_dim_keeps_the_other_sizes_and_the_slurm_section(tmp_path):
    (tmp_path / "t.yaml").write_text(TASK.replace("cols: 64", "half: 32, cols: 2 * half"))
    entry = {"file": "t.yaml", "set": {"rows": [4, 8], "half": [48, 96]}}
    (tmp_path / "all.yaml").write_text(json.dumps({"tasks": [entry], "slurm": {"workers": 3}}))
    planned(tmp_path / "all.yaml", "--out", tmp_path / "old")
    new = planned("--from", tmp_path / "old", "--set", "half=16", "--out", tmp_path / "new")
    sizes = [{"rows": rows, "half": 16, "cols": 32} for rows in (4, 8)]
    assert [task["dims"] for task in new["tasks"]] == sizes
    assert new["settings"]["slurm"]["workers"] == 3


def test_status_tells_a_live_run_from_one_that_was_left_and_needs_no_slurm(old, tmp_path):
    run = tmp_path / "run"
    planned(old[0].parent / "scale.yaml", "--out", run)
    (run / "slurm").mkdir()
    (run / "slurm/job.sh").touch()
    assert landrace("status", run, env={"PATH": ""})["campaigns"][0]["state"] == "unattended"
    with started(LANDRACE, "resume", run, "--local-workers", 0) as coordinator:
        read_until(coordinator, "listening")
        (run / ".coordinator/address").unlink()  # As in a run that has only its own workers.
        assert landrace("status", run, env={"PATH": ""})["campaigns"][0]["state"] == "running"


def test_compare_sets_like_runs_side_by_side_and_others_apart(old, tmp_path):
    run, report = old
    search(tmp_path / "short", run.parent / "scale.yaml", "--evals", 8, "--axes", "work")
    shutil.copytree(ROOT / "tests/cli/stored_runs/format-1/run", tmp_path / "cpu")
    compared = landrace("compare", run, tmp_path / "short", tmp_path / "cpu")
    like, *others = compared["tasks"]
    assert [one["evaluations"] for one in like["runs"]] == [24, 8]
    assert others and all(len(other["runs"]) == 1 for other in others)

    [task], first = report["tasks"], like["runs"][0]
    best_in_cell = {}
    for candidate in task["candidates"]:
        if candidate["cell"]:
            cell = tuple(candidate["cell"])
            best_in_cell[cell] = max(best_in_cell.get(cell, 0), candidate["speedup"])
    assert first["qd_score"] == pytest.approx(sum(best_in_cell.values()))
    assert (first["cells"], first["coverage"]) == (task["cells"], task["cells"] / 256)
    assert first["best_ms"] == task["best"]["ms"]
    scores = [point["qd_score"] for point in first["curve"]]
    assert len(scores) > 2 and scores == sorted(scores)
    text = subprocess.check_output([LANDRACE, "compare", run, tmp_path / "short"], text=True)
    assert f"{first['qd_score']:.2f}" in text and "8 evaluations" in text


def test_a_backup_of_a_live_run_has_all_that_was_acknowledged_and_resumes(old, tmp_path):
    run, copy, acks = tmp_path / "run", tmp_path / "copy", tmp_path / "acks"
    words = ["run", old[0].parent / "scale.yaml", "--out", run, "--local-workers", 0, *FLAGS]
    with started(LANDRACE, *words, "--evals", 10**6) as coordinator:
        read_until(coordinator, "listening")
        with started(*stand_ins(run, 0.1), "--acks", acks):
            wait_for(lambda: acks.exists() and len(results_in(acks.read_text())) > 3, "results")
            acknowledged = results_in(acks.read_text())
            count = landrace("backup", run, "--out", copy)["evaluations"]
    assert set(acknowledged) <= set(audit(copy))
    assert audit(copy) == audit(run)[:count]
    assert (copy / "scale/best.cu").exists()
    assert "already holds a run" in landrace("backup", run, "--out", copy, status=2)["error"]
    resumed = with_stand_ins(copy, "resume", copy, "--evals", count + 2)
    assert resumed["tasks"][0]["evaluations"] == count + 2


@pytest.mark.parametrize("limit", ["file size", "disk", "shared disk"])
def test_a_full_disk_stops_the_run_and_loses_nothing(old, tmp_path, limit):
    run, acks = tmp_path / "disk/run", tmp_path / "acks"
    run.parent.mkdir()
    words = ["run", old[0].parent / "scale.yaml", "--out", run, "--local-workers", 0, *FLAGS]
    words += ["--evals", 1000] + (["--state-dir", tmp_path / "local"] * (limit == "shared disk"))
    script = 'mount -t tmpfs -o size=300k tmpfs "$0" && echo up >&2 && read _'
    if limit != "file size":
        require("nsenter")
    holder = ["unshare", "--mount", "sh", "-c", script] if limit != "file size" else ["cat", "-"]
    with started(*holder, run.parent, stdin=subprocess.PIPE) as disk:
        if limit == "file size":
            inside = []
            options = {
                "preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10**5,) * 2)
            }
        else:
            read_until(disk, "up")
            inside, options = ["nsenter", f"--target={disk.pid}", "--mount"], {}
        subprocess.run([*inside, "mkdir", "-p", run], check=True)
        with started(*inside, *stand_ins(run), "--acks", acks):
            error = landrace(*words, status=1, prefix=inside, **options)["error"]
        subprocess.run([*inside, "cp", "-r", run, tmp_path / "roomy"], check=True)
    assert ("File too large" if limit == "file size" else "No space left") in error
    assert "landrace resume" in error
    stored = audit(tmp_path / "roomy")
    assert stored and set(results_in(acks.read_text())) <= set(stored)
    resumed = with_stand_ins(
        tmp_path / "roomy", "resume", tmp_path / "roomy", "--evals", len(stored) + 2
    )
    assert resumed["tasks"][0]["evaluations"] == len(stored) + 2


def test_compare_gives_what_a_task_has_paid_to_models(old, tmp_path):
    run, folder = tmp_path / "run", tmp_path / "model"
    words = ["run", old[0].parent / "scale.yaml", "--out", run, "--local-workers", 0, *FLAGS]
    words += ["--llm", f"dir:{folder}", "--llm-price", "3,15", "--max-calls", 1]
    words += ["--emitters", "llm", "--no-reflection", "--json"]
    with started(*stand_ins(run)), started(LANDRACE, *words) as coordinator:
        [prompt] = wait_for(lambda: list(folder.glob("*.prompt.md")), "a prompt")
        answer = prompt.with_name(prompt.name.replace(".prompt.", ".answer."))
        answer.write_text("I have no kernel.\nEND OF ANSWER\n")
        report = json.loads(coordinator.communicate(timeout=240)[0])
    paid, free = landrace("compare", run, old[0])["tasks"][0]["runs"]
    assert paid["usd"] == pytest.approx(report["llm"]["usd"]) and paid["usd"] > 0
    assert paid["tokens"] > 0 and (free["usd"], free["tokens"]) == (0, 0)


def test_a_run_of_format_1_takes_new_settings_and_keeps_its_results(tmp_path):
    run = shutil.copytree(ROOT / "tests/cli/stored_runs/format-1/run", tmp_path / "run")
    before = audit(run)
    assert (run / "store/FORMAT").read_text() == "landrace 1\n"
    flags = ["--axes", "work", "--knowledge", "none", "--state-dir", tmp_path / "local"]
    [task] = landrace("resume", run, *flags)["tasks"]
    assert task["axes"] == ["work"] and task["evaluations"] == len(before)
    assert (run / "store/FORMAT").read_text() == "landrace 2\n"
    assert audit(run) == before
