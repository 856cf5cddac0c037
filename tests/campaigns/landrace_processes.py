"""Runs the built program."""

import json
import os
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("LANDRACE_BIN", ROOT / "build/bin")).resolve()
LANDRACE = BIN / "landrace"

TASK = """
name: scale
dims: {rows: 16, cols: 64}
inputs: {x: "f32[rows, cols]", w: "f32[cols]"}
compute: y = x * w / sum(x * x + 1, -1)
outputs: [y]
"""


def landrace(*words, status=0, prefix=(), **options):
    """The JSON that it prints."""
    command = [*prefix, LANDRACE, *map(str, words), "--json"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=240, **options)
    assert done.returncode == status, done.stderr
    return json.loads(done.stdout)


def evaluations(run):
    return sum(task["evaluations"] for task in landrace("show", run)["tasks"])


@contextmanager
def started(*command, **options):
    """A process that is killed on the way out, if it has not ended."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(list(map(str, command)), **{**pipes, **options}) as process:
        try:
            yield process
        finally:
            process.kill()


def read_until(process, text):
    """Its errors up to the line that has `text`, with its output if they are one pipe."""
    said = ""
    while text not in said:
        line = (process.stderr or process.stdout).readline()
        assert line, f"it ended without saying '{text}':\n{said}"
        said += line
    return said


def with_stand_ins(run, *words, status=0, **options):
    """The report of a command on `run`, whose workers make their results up."""
    with started(*stand_ins(run), stderr=None):
        return landrace(*words, "--local-workers", 0, status=status, **options)


def stand_ins(run, seconds_each=0.001):
    run.mkdir(exist_ok=True)
    return [BIN / "stand_in_workers", "--connect", run, "--seconds-each", seconds_each]


def results_in(text):
    """The task, source hash and time on each line."""
    rows = [line.split() for line in text.split("\n")[:-1]]
    return [(task, source, float(ms)) for task, source, ms in rows]


def audit(run):
    """Every result in the log, which must replay into the run's own state."""
    done = subprocess.run([BIN / "store_bench", "audit", run], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return results_in(done.stdout)


def planned(*words, **options):
    """The report of a run that is interrupted before any worker has come."""
    command = [LANDRACE, "run", *words, "--local-workers", "0", "--knowledge", "none", "--json"]
    with started(*command, **options) as process:
        read_until(process, "listening")
        process.send_signal(signal.SIGINT)
        report, _ = process.communicate()
        assert process.returncode == 130
    return json.loads(report)
