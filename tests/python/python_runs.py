"""Runs searches and loads their exports, as a user would."""

import importlib.util
import json
import os
import subprocess
import sys
from pathlib import Path

import torch

DATA = Path(__file__).parent / "data"
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
# These cost a C++ compiler and half a minute on a CPU.
WITH_INDUCTOR = DEVICE == "cuda" or "LANDRACE_LONG_TESTS" in os.environ
BACKEND = "inductor" if WITH_INDUCTOR else "aot_eager"
PEERS = os.environ.get("LANDRACE_PEERS", "all" if WITH_INDUCTOR else "eager")
QUICK = ["--knowledge", "none", "--no-sanitizer", "--no-counters"]

os.environ.setdefault("LANDRACE_BIN", "build/bin")


def landrace(*arguments, status=0, **environment):
    """Returns the JSON, or without --json all that it printed."""
    done = subprocess.run(
        [Path(os.environ["LANDRACE_BIN"], "landrace"), *map(str, arguments)],
        env={**os.environ, "LANDRACE_PYTHON": sys.executable, **environment},
        capture_output=True,
        text=True,
    )
    assert done.returncode == status, done.stdout + done.stderr
    return json.loads(done.stdout) if "--json" in arguments else done.stdout + done.stderr


def search(out, *arguments, evals=1, **options):
    target = "cuda" if DEVICE == "cuda" else "opencl"
    flags = ["--out", out, "--target", target, "--evals", evals, *QUICK, "--json"]
    return landrace("run", *arguments, *flags, **options)["tasks"]


def load(file):
    """Without a place in sys.modules, which the export must not need."""
    spec = importlib.util.spec_from_file_location(Path(file).stem, file)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def export(run, *flags):
    return load(
        landrace("export", run, "--format", "torch", "--out", f"{run}/", *flags, "--json")["file"]
    )


def randn(*shape, **options):
    return torch.randn(*shape, device=DEVICE, **options)


def misaligned(tensor):
    return tensor.new_empty(tensor.numel() + 1)[1:].view_as(tensor).copy_(tensor)


def assert_close(got, expected):
    torch.testing.assert_close(got, expected, rtol=1e-4, atol=1e-4)
