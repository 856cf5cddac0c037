"""PyTorch files through the command line."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from tracing_testing import INTERPRETER, PROGRAMS

import imports
from landrace.manifest import Manifest
from landrace.original import settings
from landrace.peers import load_contest
from landrace.tracing.files import trace_file
from landrace.tracing.sources import with_sizes
from landrace.tracing.traced import save

pytestmark = pytest.mark.filterwarnings("ignore")
MODELS = sorted((Path(__file__).parents[2] / "configs/models").glob("*.py"))
SMALL = {"batch": 3, "tokens": 7, "hidden": 24, "vocabulary": 37, "channels": 4, "side": 6}
MODEL = """import torch
rows = cols = 100_000
{top}
class Model(torch.nn.Module):
    def forward(self, x):
        {body}
def get_init_inputs():
    return []
def get_inputs():
    return [torch.rand(rows, cols).cuda()]
"""
# What comes before the class, forward's body, and a part of the error.
FILES = {
    "a_branches": ("", "return x if x.sum() > 0 else -x", "py:6: data-dependent control flow"),
    "a_casts": ("", "with torch.autocast('cuda'): return x @ x.T", "py:6: torch.autocast"),
    "b_drops": ("", "return torch.dropout(x, 0.1, self.training)", "py:6: aten.dropout"),
    "c_exits": ("import sys; sys.exit(3)", "return -x", "py:3: SystemExit: 3"),
    "d_garbled": ("def (", "return -x", "py:3: SyntaxError"),
    "e_kills_python": ("import os; os._exit(7)", "return -x", "ended with exit status 7"),
    "f_loose": ("torch.backends.cuda.matmul.allow_tf32 = True", "return x @ x.T", None),
    "g_prints": ("import os; os.write(1, b'{\\xff')", "print('}'); return x @ x.T", None),
    "h_neighbour": ("from _layers import scale", "return x * scale", None),
    "h_sees_no_key": ("import os; assert not os.getenv('OPENAI_API_KEY')", "return -x", None),
    "i_raises": ("", "return x.view(7, 13)", "py:6: RuntimeError: shape"),
    "j_sorts": ("", "return x.sort()[0]", "py:6: aten.sort.default: this operator is not"),
    "k_too_deep": ("", "return x.view(*[1] * 20, -1) * 2", "py:6: aten.view.default: reshape()"),
}


def landrace(*arguments, python=sys.executable):
    command = [PROGRAMS / "landrace", *arguments, "--json"]
    environment = {**os.environ, "LANDRACE_PYTHON": str(python), "OPENAI_API_KEY": "made up"}
    done = subprocess.run(command, capture_output=True, text=True, env=environment, check=False)
    return done.returncode, json.loads(done.stdout), done.stderr


def save_program(function, file, width=8, rows=None):
    class Module(torch.nn.Linear):
        def forward(self, x):
            return function(super().forward(x))

    shapes = [{0: rows or torch.export.Dim("rows", max=500)}]
    program = torch.export.export(
        Module(width, width), (torch.ones(5, width),), {}, dynamic_shapes=shapes
    )
    torch.export.save(program, file)


@pytest.fixture(scope="module")
def traced_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    for name, (top, body, _) in FILES.items():
        (folder / f"{name}.py").write_text(MODEL.format(top=top, body=body))
    (folder / "_layers.py").write_text("scale = 2.5")
    save_program(torch.relu, folder / "large_rowwise.pt2", width=1500)
    save_program(lambda x: x.cumsum(0), folder / "mixes_rows.pt2")
    save_program(
        lambda x: x if x.shape[0] % 2 else -x, folder / "odd.pt2", rows=torch.export.Dim.AUTO
    )
    (folder / "not_a_program.pt2").write_text("text")
    flags = ["--set", "cols=9", "--tune-at", "4,100", "--out", folder / "out"]
    status, report, _ = landrace("trace", folder, *flags)
    assert status == 2
    return {Path(entry["file"]).stem: entry for entry in report["files"]}


def test_each_bad_file_of_a_folder_gets_its_line_and_stops_no_other(traced_folder):
    for name, (_, _, error) in FILES.items():
        entry = traced_folder[name]
        assert error in entry["error"] if error else "error" not in entry, entry
    assert "torch.export.load cannot read it" in traced_folder["not_a_program"]["error"]


def test_a_file_has_its_own_settings_sizes_and_neighbours(traced_folder):
    assert "allow_tf32=True" in traced_folder["f_loose"]["task"]
    assert "allow_tf32" not in traced_folder["g_prints"]["task"]
    task = Path(traced_folder["h_neighbour"]["task_file"]).read_text()
    assert "x: f32[100000, 9]" in task and "x * 2.5" in task


def test_dynamic_dim_of_a_pt2_file_is_a_run_time_dim_where_rows_are_apart(traced_folder):
    rowwise, mixing = traced_folder["large_rowwise"], traced_folder["mixes_rows"]
    assert "tokens: {range: [1, 500], tune_at: [4, 100]}" in rowwise["task"]
    assert Path(rowwise["traced_file"]).stat().st_size < 100_000  # Without 9 MB of weights.
    assert "scans along" in mixing["remark"] and "sizes are fixed" in mixing["remark"]
    assert "f32[5, 8]" in mixing["task"] and mixing["manifest"]["symbols"] == {}
    assert "a path that needs (tokens % 2) != 0" in traced_folder["odd"]["remark"]


def test_eval_turns_dropout_off(tmp_path):
    (tmp_path / "m.py").write_text(MODEL.format(top="", body=FILES["b_drops"][1] + " * 2"))
    assert "x * 2" in trace_file(str(tmp_path / "m.py"), evaluating=True)["readings"][0]["task"]


@pytest.mark.parametrize(
    ("body", "slip", "verdict", "varies"),
    [
        ("x.relu() * 2.5", ("", ""), "agrees", True),
        ("x.relu() * 2.5", ("2.5", "2.5000001"), "disagrees", True),
        ("x.relu() * 2.5", ("relu(", "("), "disagrees", True),
        ("(-x.exp()).log()", ("", ""), "not finite", False),
    ],
)
def test_the_kernelbench_comparison_sees_a_wrong_graph(tmp_path, body, slip, verdict, varies):
    file = tmp_path / "m.py"
    file.write_text(MODEL.format(top="rows = cols = 4", body=f"return {body}"))
    (reading,) = trace_file(str(file))["readings"]
    entry = {"task": reading["task"].replace(*slip), "manifest": json.loads(reading["manifest"])}
    row = imports.compare(INTERPRETER, file, entry)
    assert (row["verdict"], row["varies"]) == (verdict, varies)


def test_a_missing_pytorch_is_named_with_the_way_out(tmp_path):
    bare = tmp_path / "python"
    bare.write_text(f'#!/bin/sh\nexec "{sys.executable}" -I -S "$@"\n')
    bare.chmod(0o755)
    for python, cause in [(bare, "cannot import PyTorch"), (tmp_path / "none", "cannot start")]:
        status, report, _ = landrace("trace", MODELS[0], python=python)
        assert status != 0
        assert cause in report["error"] and "LANDRACE_PYTHON" in report["error"]


def test_own_models_searched_on_opencl_agree_with_cpu_pytorch(tmp_path):
    readings = {}
    for model in MODELS:
        fields = trace_file(str(model), SMALL)
        save(fields, tmp_path / f"{model.stem}.traced")
        readings[model.stem] = Manifest.from_json(fields["readings"][0]["manifest"])
    flags = ["--target", "opencl", "--evals", "1", "--seed", "1", "--knowledge", "none"]
    files = sorted(tmp_path.glob("*.traced"))
    status, _, log = landrace("run", *files, *flags, "--no-peers", "--out", tmp_path / "run")
    assert status == 0, log
    for model in MODELS:
        manifest, where = readings[model.stem], ["--out", tmp_path / "exported.py"]
        landrace("export", tmp_path / "run", "--task", model.stem, "--format", "torch", *where)
        (tmp_path / "program").write_text(with_sizes(model.read_text(), SMALL))
        with settings(manifest.precision):
            load_contest(tmp_path, manifest, torch.device("cpu"), 0).check(0)
        (tmp_path / "exported.py").unlink()
