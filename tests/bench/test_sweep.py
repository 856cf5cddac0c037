"""Runs bench/kernelbench/sweep.py through OpenCL, with a fake checkout of KernelBench."""

import csv
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import duel

SCRIPT = Path(__file__).resolve().parents[2] / "bench/kernelbench/sweep.py"
LANDRACE = Path(os.environ.get("LANDRACE_BIN", "build/bin")).resolve() / "landrace"
NAME = "level2/5_fake_linear_norm"
FAKE_PROBLEM = """\
import torch

class Model(torch.nn.Module):
    def __init__(self, width):
        super().__init__()
        self.linear, self.norm = torch.nn.Linear(20, width), torch.nn.BatchNorm1d(width)

    def forward(self, x):
        return self.norm(self.linear(x))

def get_init_inputs():
    return [33]

def get_inputs():
    return [torch.rand(16, 20)]
"""
SCALED_RESULT = """
exact = ModelNew.forward
ModelNew.forward = lambda *arguments: exact(*arguments) * 1.001
"""


def sweep(folder, *flags):
    flags += ("--landrace", LANDRACE, "--out", folder, "--target", "opencl", "--problems", "all")
    flags += ("--product-evals", "2", "--lanes", "1")
    done = subprocess.run([sys.executable, SCRIPT, folder, *flags], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout), done.stderr


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fake_kernelbench")
    (folder / "level2").mkdir()
    (folder / f"{NAME}.py").write_text(FAKE_PROBLEM)
    return folder, *sweep(folder, "--keep", folder / "kept")


def test_the_mean_is_over_the_better_of_pytorchs_two_times(swept):
    folder, summary, _ = swept
    (row,) = csv.DictReader((folder / "kernelbench-cpu.csv").read_text().splitlines())
    assert (row["problem"], row["verdict"], row["kernelbench_pass"]) == (NAME, "correct", "yes")
    speedup = min(float(row["eager_ms"]), float(row["compile_ms"])) / float(row["landrace_ms"])
    assert summary["level2"]["geometric_mean"] == pytest.approx(speedup)


def test_pytorch_compiles_before_the_turn(swept):
    assert "compiled_in_turn=0" in swept[2]


def test_a_second_call_measures_nothing_again(swept):
    summary, log = sweep(swept[0], "--skip-compile")
    assert summary == swept[1]
    assert NAME not in log


def test_an_export_that_is_slightly_off_fails_both_comparisons(swept, tmp_path):
    kept = swept[0] / "kept/default/level2/5"
    (tmp_path / "exported.py").write_text((kept / "exported.py").read_text() + SCALED_RESULT)
    row = duel.measure(kept / "traced.json", tmp_path, "cpu", with_compiler=False, own_check=True)
    assert row["verdict"].startswith("wrong: ")
    assert row["kernelbench_pass"] == "no"
    assert "landrace_ms" not in row
