"""Campaigns through Debian's Slurm, with real OpenCL workers."""

import json
import os
import signal
from pathlib import Path

import pytest
from landrace_processes import LANDRACE, ROOT, TASK, evaluations, landrace, read_until, started
from private_machines import Slurm, require, wait_for

KEY = "a-made-up-key"


@pytest.fixture(scope="module")
def daemons(tmp_path_factory):
    require("ip", "nsenter", "munged", "slurmctld", "slurmd", "sbatch")
    cluster = Slurm(tmp_path_factory.mktemp("slurm"))
    try:
        cluster.wait_until_ready()
        yield cluster
    finally:
        cluster.close()


@pytest.fixture
def slurm(daemons):
    yield daemons
    daemons.call("scancel", "--user=root")  # A test that failed must not fail the next.
    wait_for(lambda: not daemons.jobs(), "an empty queue")


def campaign(folder, slurm_section, target="opencl"):
    (folder / "scale.yaml").write_text(TASK)
    text = {
        "tasks": [{"file": "scale.yaml", "set": {"cols": [32, 64]}}],
        "budget": {"evals": 4},
        "early_stop": False,
        "knowledge": "none",
        "target": target,
        "slurm": {"gpus": 0, **slurm_section},
    }
    (folder / "campaign.yaml").write_text(json.dumps(text, indent=1))
    return folder / "campaign.yaml"


def on(slurm, *words, status=0):
    # With its candidates in PoCL's cache, a run could end before the test has struck.
    env = {**slurm.env, "OPENAI_API_KEY": KEY, "LANDRACE_SANDBOX": ""}
    return landrace(*words, status=status, prefix=slurm.machine.prefix, env=env)


def processes_of(run):
    """The id, command line and environment of each process that names the run."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if str(run).encode() in (words := (process / "cmdline").read_bytes()):
                env = (process / "environ").read_bytes().decode()
                found.append((int(process.name), words.decode(), env))
        except OSError:
            continue
    return found


def worker_process(run, index, restarts=0):
    def find():
        for pid, words, env in processes_of(run):
            variables = dict(entry.partition("=")[::2] for entry in env.split("\0"))
            life = variables.get("SLURM_ARRAY_TASK_ID"), variables.get("SLURM_RESTART_COUNT", "0")
            if words.startswith(f"{LANDRACE}\0worker\0") and life == (str(index), str(restarts)):
                return pid

    return wait_for(find, f"worker {index} after {restarts} restarts")


def test_a_campaign_outlives_the_requeueing_of_a_worker_and_the_coordinator(slurm, tmp_path):
    comment = f"$(touch {tmp_path}/ran); `touch {tmp_path}/ran` '\""
    file = campaign(tmp_path, {"workers": 2, "time": "30", "flags": [f"--comment={comment}"]})
    run = tmp_path / "a run's 100%j $HOME"
    jobs = on(
        slurm, "run", file, "--slurm", "--detach", "--out", run, "--state-dir", tmp_path / "a"
    )
    coordinator, worker = jobs["coordinator_job"], jobs["workers_job"] + "_0"
    assert comment in slurm.call("scontrol", "show", "job", worker)
    assert "is this run's coordinator" in on(slurm, "resume", run, "--slurm", status=2)["error"]

    # Workers are frozen while the test waits for Slurm, so the campaign cannot end too soon.
    first, lasting = worker_process(run, 0), worker_process(run, 1)
    wait_for(lambda: any(run.glob("*/best.cl")), "a result")
    for pid in (first, lasting):
        os.kill(pid, signal.SIGSTOP)
    token = (run / ".coordinator/token").read_text().strip()
    for _, words, env in processes_of(run):
        assert token not in words + env and KEY not in words
        assert KEY not in env or "\0worker\0" not in words
    slurm.call("scontrol", "requeue", f"{worker},{coordinator}")
    os.kill(returned := worker_process(run, 0, restarts=1), signal.SIGSTOP)
    wait_for(
        lambda: "Restarts=1" in slurm.call("scontrol", "show", "job", coordinator), "a restart"
    )
    before = evaluations(run)
    assert 0 < before < 8
    os.kill(lasting, signal.SIGCONT)
    wait_for(lambda: evaluations(run) > before, "a result of the worker that was left", pause=0.3)
    os.kill(lasting, signal.SIGTERM)  # It drains, and the requeued one must do the rest.
    os.kill(returned, signal.SIGCONT)

    wait_for(lambda: not slurm.jobs(), "the end")
    tasks = landrace("show", run, "--candidates")["tasks"]
    assert [(task["finished"], task["evaluations"]) for task in tasks] == [(True, 4)] * 2
    assert all(Path(task["best"]["file"]).exists() for task in tasks)
    ended = slurm.call("scontrol", "show", "job", coordinator)
    assert "Restarts=1" in ended and "JobState=COMPLETED" in ended
    assert len(list(run.glob("slurm/worker-*.log"))) == 2  # No second array was needed.
    assert not any(token in log.read_text() for log in run.glob("slurm/*"))
    assert not (tmp_path / "ran").exists()


def test_an_interruption_cancels_the_workers(slurm, tmp_path):
    file = campaign(tmp_path, {"workers": 3, "partition": "closed"})
    command = [*slurm.machine.prefix, LANDRACE, "run", file, "--slurm", "--out", tmp_path / "run"]
    with started(*command, env=slurm.env) as process:
        read_until(process, "3 pending")
        process.send_signal(signal.SIGINT)
        assert process.wait() == 130
    assert not slurm.jobs()


def test_cancelling_a_detached_run_ends_all_of_its_jobs(slurm, tmp_path):
    file = campaign(tmp_path, {"partition": "closed", "coordinator": {"partition": "main"}})
    run = tmp_path / "back\\slash %j"
    job = on(slurm, "run", file, "--slurm", "--detach", "--out", run)["coordinator_job"]
    wait_for((run / ".coordinator/address").exists, "the coordinator")
    slurm.call("scancel", job)
    wait_for(lambda: not slurm.jobs(), "the workers' end")

    on(slurm, "resume", run, "--slurm", "--detach", "--slurm-workers", 2)
    assert len(slurm.jobs()) == 3
    on(slurm, "cancel", run)
    wait_for(lambda: not slurm.jobs(), "the end")


def test_a_refused_job_leaves_no_run_and_no_other_job(slurm, tmp_path):
    file = campaign(tmp_path, {"gpus": 1})  # This cluster has none.
    for flags in ([], ["--detach"]):
        error = on(slurm, "run", file, "--slurm", *flags, "--out", tmp_path / "run", status=1)
        assert "gres" in error["error"]
        assert not (tmp_path / "run").exists()
    wait_for(lambda: not slurm.jobs(), "the coordinator's end")


def test_workers_that_cannot_start_end_the_run(slurm, tmp_path):
    file = campaign(tmp_path, {"flags": ["--export=ALL,CUDA_VISIBLE_DEVICES="]}, target="cuda")
    error = on(slurm, "run", file, "--slurm", "--out", tmp_path / "run", status=1)["error"]
    assert "ended 3 times without a result" in error


def test_the_job_script_asks_for_a_restart_only_near_the_time_limit_or_after_a_crash(tmp_path):
    fake = tmp_path / "scontrol"
    fake.write_text('#!/bin/sh\necho "$@"\nkill -TERM $PPID\n')
    fake.chmod(0o755)
    env = {**os.environ, "PATH": f"{tmp_path}:{os.environ['PATH']}", "SLURM_JOB_ID": "7"}
    last_of_array = {"SLURM_ARRAY_JOB_ID": "7", "SLURM_ARRAY_TASK_ID": "3"}
    patient = "trap 'exit 130' TERM; kill -{} $PPID; while :; do sleep 0.05; done"
    cases = [
        ("exit 1", {}, (1, "")),
        ("kill -KILL $$", last_of_array, (137, "requeue 7_3\n")),
        (patient.format("TERM"), {}, (130, "")),
        (patient.format("USR1"), {}, (130, "requeue 7\n")),
        (patient.format("USR1"), last_of_array, (130, "requeue 7_3\n")),
    ]
    script = ROOT / "cli/campaigns/job.sh"
    for program, variables, expected in cases:
        with started("sh", script, "sh", "-c", program, env=env | variables) as job:
            output, _ = job.communicate(timeout=120)
        assert (job.returncode, output) == expected, program
