import copy
import os
import subprocess
import time
import warnings
from pathlib import Path

import pytest
import torch
from python_runs import (
    BACKEND,
    DATA,
    DEVICE,
    PEERS,
    assert_close,
    export,
    landrace,
    load,
    misaligned,
    randn,
    search,
)

from landrace.tracing import trace_live

pytestmark = pytest.mark.filterwarnings("error:landrace")
Model = load(DATA / "block.py").Model


@pytest.fixture(scope="module")
def kernels(run):
    return export(run[0], "--task", "block")


def pair(kernels, *arguments, **keywords):
    original = Model(*arguments, **keywords).to(DEVICE)
    for parameter in original.parameters():
        parameter.normal_()
    new = kernels.ModelNew(*arguments, **keywords).to(DEVICE)
    new.load_state_dict(original.state_dict())
    return original, new


def check(original, new, call=lambda module, x, total: module(x, total, 3), rows=32):
    x, total = randn(rows, 16), randn(rows, 16)
    theirs, ours = total.clone(), total.clone()
    assert_close(call(new, x.clone(), ours), call(original, x.clone(), theirs))
    assert_close(ours, theirs)
    assert_close(list(new.state_dict().values()), list(original.state_dict().values()))


def test_the_baseline_is_the_faster_peer(run):
    folder, (task, *_) = run
    peers = {peer["name"]: peer["ms"] for peer in task["pytorch"]["peers"]}
    assert task["pytorch"]["agrees"], task["pytorch"]
    assert list(peers) == ["PyTorch eager", "torch.compile"][: 1 + (PEERS == "all")], task["notes"]
    assert task["baseline"]["name"] == min(peers, key=peers.get)
    assert task["best"]["speedup"] == pytest.approx(min(peers.values()) / task["best"]["ms"])
    assert "agrees with the exported module; PyTorch eager" in landrace("show", folder)


def test_a_worker_without_pytorch_keeps_the_plain_baseline_and_says_why(tmp_path):
    trace_live(load(DATA / "two_faced.py").Model(), [randn(64)], path=tmp_path / "model.traced")
    (task,) = search(tmp_path / "run", tmp_path / "model.traced", LANDRACE_PYTHON="/absent")
    assert "Note that the run did not compare" in landrace(
        "export", tmp_path / "run", "--format", "torch"
    )
    assert task["baseline"]["name"] == "plain program" and task["pytorch"]["agrees"] is None
    assert "neither timed nor compared: cannot start" in task["notes"][0]


def test_a_disagreement_fails_the_task_and_stops_its_export(run):
    folder, (_, task, *_) = run
    assert task["pytorch"]["agrees"] is False
    assert "on signed inputs" in task["error"]
    assert "WRONG     the exported module disagrees with PyTorch" in landrace("show", folder)
    command = ["export", folder, "--format", "torch", "--task", "two_faced"]
    assert "--force" in landrace(*command, status=1)
    assert "WARNING: the exported module disagrees" in landrace(*command, "--force")


def test_a_disagreement_outlasts_a_resume_that_does_not_compare_again(run, tmp_path):
    folder = tmp_path / "copy"
    landrace("backup", run[0], "--out", folder)
    program = Path(os.environ["LANDRACE_BIN"], "landrace")
    with subprocess.Popen(
        [program, "resume", folder, "--evals", "99", "--local-workers", "0"]
    ) as resume:
        while resume.poll() is None and not (folder / ".coordinator/address").exists():
            time.sleep(0.02)
        resume.terminate()
    command = ["export", folder, "--format", "torch", "--task", "two_faced"]
    assert "--force" in landrace(*command, status=1)
    assert "the search is not finished" in landrace(*command, "--force")


def test_the_original_is_kept_as_text(kernels):
    assert (DATA / "block.py").read_text() == kernels.ORIGINAL_SOURCE


def test_results_updates_and_buffers_are_the_originals(kernels):
    original, new = pair(kernels, 16)
    check(original, new)
    check(original, new, lambda module, x, total: module(x, gain=3, total=total))
    check(original, copy.deepcopy(new))
    check(*pair(kernels, features=16, floor=0.25))
    total = randn(32, 16)
    assert new(randn(32, 16), total, 3)["total"] is total


def test_the_profiler_sees_the_operator_and_not_the_original(kernels):
    _, new = pair(kernels, 16)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        new(randn(32, 16), randn(32, 16), 3)
    names = " ".join(event.name for event in profile.events())
    assert "landrace::block_" in names and "hardtanh" not in names


def with_gradients(module, x, total):
    with torch.enable_grad():
        return torch.autograd.grad(module(x, total, 3)["y"].sum(), module.scale.weight)


def under_autocast(module, x, total):
    with torch.autocast(DEVICE):
        return module(x, total, 3)


def under_a_global_hook(module, x, total):
    with torch.nn.modules.module.register_module_forward_hook(
        lambda part, _, y: -y if part is module.act else y
    ):
        return module(x, total, 3)


def after(change):
    return lambda module, x, total: (change(module), module(x, total, 3))[1]


def with_hook(module):
    module.act.register_forward_hook(lambda _, __, y: y * 0)


@pytest.mark.parametrize(
    ("reason", "call"),
    [
        ("shape", lambda module, x, total: module(x[:8], total[:8], 3)),
        ("float64", lambda module, x, total: module.double()(x.double(), total, 3)),
        ("strides", lambda module, x, total: module(x.t().contiguous().t(), total, 3)),
        ("aligned", lambda module, x, total: module(misaligned(x), total, 3)),
        ("overlaps", lambda module, x, _: module(x, x, 3)),
        ("arguments", lambda module, x, total: module(x, total, 4)),
        ("gradients", with_gradients),
        ("autocast", under_autocast),
        ("training mode", after(lambda module: module.eval())),
        ("changed", after(lambda module: setattr(module.act, "min_val", -0.5))),
        ("changed", after(lambda module: setattr(module, "act", torch.nn.Tanh()))),
        ("changed", after(with_hook)),
        ("changed", after(lambda module: setattr(module.act, "forward", torch.tanh))),
        ("hook on all", under_a_global_hook),
        ("negated", lambda module, x, total: module(torch._neg_view(x), total, 3)),
    ],
)
def test_any_other_call_falls_back_and_says_so_once(kernels, reason, call):
    original, new = pair(kernels, 16)
    with pytest.warns(kernels.FallbackWarning, match=reason):
        check(original, new, call)
    check(original, new, call)


def test_another_constructor_argument_or_device_falls_back(kernels):
    with pytest.warns(kernels.FallbackWarning, match="constructor"):
        check(*pair(kernels, 16, 0.5))
    with pytest.warns(kernels.FallbackWarning, match="is on meta"), torch.device("meta"):
        assert kernels.ModelNew(16)(torch.empty(32, 16), torch.empty(32, 16), 3)["y"].is_meta


HOOKED = """import torch
class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_forward_hook(lambda module, inputs, y: y * 2)
    def forward(self, x):
        return x + 1
def get_inputs():
    return [torch.ones(8, 9)]
"""


def test_a_hook_of_the_constructors_runs_once(tmp_path):
    (tmp_path / "hooked.py").write_text(HOOKED)
    assert "has a forward hook" in landrace("trace", tmp_path / "hooked.py", "--out", tmp_path)
    search(tmp_path / "run", tmp_path / "hooked.traced", "--no-peers")
    kernels, x = export(tmp_path / "run"), randn(8, 9)
    with pytest.warns(kernels.FallbackWarning, match="traced with a forward hook"):
        assert_close(kernels.ModelNew()(x), (x + 1) * 2)
    with pytest.warns(kernels.FallbackWarning, match="traced with a forward hook"):
        assert_close(kernels.accelerate(kernels.ORIGINAL.Model())(x), (x + 1) * 2)


def test_accelerate_takes_the_traced_code_and_no_later_edit_of_it(kernels):
    original, _ = pair(kernels, 16)
    check(original, kernels.accelerate(copy.deepcopy(original)))
    source = kernels.ORIGINAL_SOURCE.replace("x * self.weight", "x + self.weight")
    edited = kernels.import_source(source, "block.py").Model(16).to(DEVICE)
    with pytest.warns(kernels.FallbackWarning, match="scale.forward"):
        check(edited, kernels.accelerate(copy.deepcopy(edited)))


def test_it_compiles_as_one_graph_with_or_without_the_kernels(kernels):
    graphs = []

    def backend(graph, example):
        graphs.append(graph.code)
        return torch._dynamo.lookup_backend(BACKEND)(graph, example)

    original, new = pair(kernels, 16)
    compiled = torch.compile(new, fullgraph=True, backend=backend)
    check(original, compiled)
    check(original, compiled)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        check(original, compiled, rows=8)
    assert ["ops.landrace" in code for code in graphs] == [True, False]


@pytest.mark.skipif(DEVICE != "cuda", reason="needs a GPU")
def test_it_runs_in_cuda_graphs(kernels):
    original, new = pair(kernels, 16)
    x, total, graph = randn(32, 16), randn(32, 16), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = new(x, total, 3)
    x.normal_()
    expected = original(x, total.clone(), 3)
    graph.replay()
    assert_close(result, expected)
    compiled = torch.compile(new, fullgraph=True, mode="reduce-overhead")
    for _ in range(3):
        check(original, compiled)
