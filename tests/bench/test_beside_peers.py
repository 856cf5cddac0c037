"""Runs bench/beside_peers/compare.py through OpenCL, with a fake checkout of KernelBench."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).resolve().parents[2] / "bench/beside_peers/compare.py"
LANDRACE = Path(os.environ.get("LANDRACE_BIN", "build/bin")).resolve() / "landrace"
PROBLEM = """\
import torch

class Model(torch.nn.Module):
    def forward(self, {names}):
        return {result}

def get_inputs():
    return [torch.rand(shape) for shape in {shapes}]
"""
FAKE_PROBLEMS = {
    "1_product": ("p, q", "p @ q", [(9, 20), (20, 33)]),
    "2_untraceable": ("x", "x.sort().values", [(8,)]),
    "88_gelu": ("x", "torch.nn.functional.gelu(x, approximate='tanh')", [(9, 33)]),
}
# It builds and runs nothing, and fails on the GELU with an error that cannot be pickled.
FAKE_HARNESS = """\
from types import SimpleNamespace

def build_compile_cache(source, build_dir):
    compile(source, "candidate", "exec")
    return True, "", None

def eval_kernel_against_ref(original, source, num_correct_trials, num_perf_trials, **_):
    assert (num_correct_trials, num_perf_trials) == (5, 100)
    if "gelu" in original:
        raise type("Unpicklable", (Exception,), {})("fake cause")
    return SimpleNamespace(correctness=True, runtime=1.5)
"""


def compare(folder, evaluation, autotune):
    flags = ["--landrace", LANDRACE, "--out", folder, "--target", "opencl"]
    flags += ["--evaluation", evaluation, "--autotune", autotune]
    flags += ["--seconds", "3000", "--timeout", "600", "--budget", "1s"]
    flags += ["--tune-budget", "10m", "--tune-evals", "2"]
    done = subprocess.run([sys.executable, SCRIPT, folder, *flags], capture_output=True, text=True)
    assert not done.stderr
    return done.returncode, json.loads((folder / "beside-peers-cpu.json").read_text())


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fake_kernelbench")
    for part in ("KernelBench/level1", "src/kernelbench"):
        (folder / part).mkdir(parents=True)
    for name, (names, result, shapes) in FAKE_PROBLEMS.items():
        text = PROBLEM.format(names=names, result=result, shapes=shapes)
        (folder / f"KernelBench/level1/{name}.py").write_text(text)
    (folder / "src/kernelbench/__init__.py").touch()
    (folder / "src/kernelbench/eval.py").write_text(FAKE_HARNESS)
    return folder, *compare(folder, "level1/88,level1/1", "level1/2,level1/88")


def test_one_candidates_latency_and_a_searchs_rate_are_separate_figures(measured):
    row = measured[2]["evaluation"]["level1/1_product"]
    theirs = row["kernelbench_build_s"] + row["kernelbench_trials_s"]
    assert "errors" not in row
    assert row["latency_ratio"] == theirs / row["check_s"]
    assert row["latency_over_search"] == theirs / (row["search_s"] / row["candidates"])


def test_the_export_is_timed_beside_a_cold_compilation(measured):
    row = measured[2]["autotune"]["level1/88_gelu"]
    ours = sum(row[f"{step}_s"] for step in ("trace", "run", "export", "first_call"))
    assert row["fxgraph_cache_hit"] == 0
    assert row["speedup"] == row["autotune_ms"] / row["landrace_ms"]
    assert row["time_ratio"] == row["autotune_s"] / ours


def test_a_failed_row_has_its_cause_and_counts_in_no_mean(measured):
    _, status, record = measured
    rejected = record["evaluation"]["level1/88_gelu"]
    assert status == 1
    assert ["fake cause" in error for error in rejected["errors"]] == [True]
    assert "check_s" in rejected
    assert "aten.sort" in record["autotune"]["level1/2_untraceable"]["errors"][0]
    assert {figure["rows"] for figure in record["summary"].values()} == {1}


def test_complete_rows_are_not_measured_again(measured):
    folder, _, record = measured
    assert compare(folder, "level1/1", "level1/88") == (0, record)
