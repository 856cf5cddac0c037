"""What `report`, `export`, `kb export` and `trace` may write over."""

import os
import shutil
import sys

import pytest
from landrace_processes import TASK, landrace, with_stand_ins

KERNEL = """/* landrace
launch: [{kernel: k, grid: [rows], block: [1], args: [x, w, y]}]
*/
#include "row.cuh"
extern "C" __global__ void k(const float* x, const float* w, float* y) {}
"""


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("home")
    (folder / "scale.yaml").write_text(TASK + "start: scale.cu\n")
    (folder / "other.yaml").write_text(TASK)
    (folder / "scale.cu").write_text(KERNEL)
    (folder / "row.cuh").write_text("#define ROW 1\n")
    flags = ["--out", "run", "--evals", 3, "--knowledge", "kb"]
    with_stand_ins(folder / "run", "run", "scale.yaml", *flags, cwd=folder)
    (folder / "link.html").symlink_to("scale.yaml")
    return folder


COMMANDS = {
    "report": ["report", "run", "--out"],
    "cuda": ["export", "run", "--out"],
    "torch": ["export", "run", "--format", "torch", "--out"],
    "kb": ["kb", "export", "--knowledge", "kb"],
}


@pytest.mark.parametrize("command", COMMANDS)
def test_no_output_replaces_a_source_or_a_stored_file(home, command):
    sources = ["scale.yaml", "other.yaml", "scale.cu", "row.cuh", "link.html"]
    stored = ["run/scale/best.cu", "run/store/CURRENT", "kb/FORMAT", "kb/db/CURRENT"]
    for name in sources + stored:
        before = (home / name).read_bytes()
        error = landrace(*COMMANDS[command], name, status=2, cwd=home)["error"]
        assert error.startswith(f"will not write {name}, as it is ")
        assert (home / name).read_bytes() == before


@pytest.mark.parametrize("first_line", ["{} 99\n", "damaged"])
def test_stores_of_any_format_are_spared_also_behind_a_link(home, tmp_path, first_line):
    shutil.copytree(home / "run/store", tmp_path / "elsewhere")
    shutil.copytree(home / "kb", tmp_path / "kb")
    (tmp_path / "store").symlink_to("elsewhere")
    for store in (tmp_path / "elsewhere", tmp_path / "kb"):
        product = (store / "FORMAT").read_text().split()[0]
        (store / "FORMAT").write_text(first_line.format(product))
    refusals = {"store/CURRENT": "in a run's store", "kb/db/CURRENT": "part of a knowledge base"}
    for name, what in refusals.items():
        assert what in landrace(*COMMANDS["kb"], tmp_path / name, status=2, cwd=home)["error"]


def test_a_format_file_of_the_users_own_makes_no_store(home, tmp_path):
    (tmp_path / "FORMAT").write_text("landrace reports go here\n")
    landrace(*COMMANDS["report"], tmp_path / "new.html", cwd=home)
    assert (tmp_path / "new.html").read_text().startswith("<!doctype html>")


def test_an_export_into_a_folder_spares_the_kernel_of_the_same_name(home):
    error = landrace("export", "run", "--out", ".", status=2, cwd=home)["error"]
    assert "a source of the task scale" in error
    assert (home / "scale.cu").read_text() == KERNEL


@pytest.mark.parametrize(
    ("command", "usual"), [("report", "HTM"), ("cuda", "cu"), ("torch", "py"), ("kb", "txt")]
)
def test_an_output_replaces_an_empty_file_an_earlier_one_and_one_of_its_kind(home, command, usual):
    for name, text in [(f"{command}.yaml", ""), (f"{command}.{usual}", "stale")]:
        (home / name).write_text(text)
        for _ in range(2):
            landrace(*COMMANDS[command], name, cwd=home)
        assert (home / name).stat().st_size > 100


def test_a_report_and_a_task_of_its_name_keep_out_of_each_others_way(tmp_path):
    (tmp_path / "t.yaml").write_text(TASK.replace("scale", "report.html"))
    run = tmp_path / "run"
    flags = ["--out", run, "--evals", 1, "--knowledge", "none"]
    (task,) = with_stand_ins(run, "run", tmp_path / "t.yaml", *flags)["tasks"]
    assert landrace("report", run)["file"] == str(run / "report.html")

    # As in a run from before that name was kept free.
    (run / "report.html").unlink()
    (run / task["folder"]).rename(run / "report.html")
    for _ in range(2):
        assert landrace("report", run)["file"] == str(run / "report-2.html")


MODEL = """import torch
class Model(torch.nn.Module):
    def forward(self, x):
        return x * {}
def get_inputs():
    return [torch.rand(4, 4)]
"""


def test_a_trace_replaces_only_an_earlier_one_that_nobody_edited(tmp_path):
    options = {"cwd": tmp_path, "env": {**os.environ, "LANDRACE_PYTHON": sys.executable}}
    out = tmp_path / "out"
    for name in ("earlier", "edited", "unpaired"):
        (tmp_path / f"{name}.py").write_text(MODEL.format(2.5))
    landrace("trace", ".", "--out", "out", **options)

    for name in ("earlier", "edited", "empty", "linked", "own"):
        (tmp_path / f"{name}.py").write_text(MODEL.format(3.5))
    (out / "edited.yaml").write_text((out / "edited.yaml").read_text() + "cache: warm\n")
    (out / "empty.yaml").touch()
    (out / "linked.traced").symlink_to("../linked.py")
    (out / "own.yaml").write_text(TASK)
    (out / "unpaired.traced").unlink()
    before = {file.name: file.read_text() for file in out.iterdir()}
    files = landrace("trace", ".", "--out", "out", status=2, **options)["files"]

    after = {file.name: file.read_text() for file in out.iterdir()}
    written = {name for name, text in after.items() if text != before.get(name)}
    assert written == {
        "earlier.yaml",
        "earlier.traced",
        "empty.yaml",
        "empty.traced",
        "unpaired.traced",
    }
    assert "x * 3.5" in after["earlier.yaml"]
    errors = [entry["error"].partition(",")[0] for entry in files if "error" in entry]
    spared = ("edited.yaml", "linked.traced", "own.yaml")
    assert errors == [f"will not write out/{name}" for name in spared]
