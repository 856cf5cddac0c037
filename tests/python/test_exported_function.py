import threading

import pytest
import torch
from python_runs import (
    BACKEND,
    DATA,
    DEVICE,
    assert_close,
    export,
    landrace,
    load,
    misaligned,
    randn,
    search,
)

needs_gpu = pytest.mark.skipif(DEVICE != "cuda", reason="needs a GPU")


@pytest.fixture(scope="module")
def kernels(run):
    return export(run[0], "--task", "sum")


def check(function, x, state, *gain):
    expected = state + x
    assert_close(function(x, state, *gain), (x * (gain or [1.5])[0]).sum(-1, keepdim=True))
    assert_close(state, expected)


def inputs(rows):
    return randn(rows, 32)[:, :16], randn(rows, 16)


def test_one_function_serves_the_whole_range(kernels):
    (operator,) = kernels.OPERATORS
    first, second = operator.kernels
    for rows in (1, 4, first.high, second.low, 131, 300):
        check(kernels.sum_, *inputs(rows), -2)
    check(kernels.sum_, *inputs(7))


def test_other_strides_and_alignments_are_copied(kernels):
    check(kernels.sum_, randn(9, 16), randn(16, 9).t())
    check(kernels.sum_, misaligned(randn(9, 32))[:, :16], misaligned(randn(9, 16)))


def test_what_was_not_searched_is_refused_and_nothing_changes(kernels):
    x, state = inputs(5)
    before = state.clone()
    for arguments, message in [
        (inputs(301), r"outside the range.*\[301, 16\].*\(1, 300\)"),
        ((x[:4], state), "state has a shape that was not searched"),
        ((x.double(), state), "torch.float64, not torch.float32"),
        ((x.to("meta"), state), "is on meta"),
        (([1.0], state), "not a dense tensor"),
        ((state[:1], state[:1]), "overlaps"),
    ]:
        with pytest.raises(ValueError, match=message):
            kernels.sum_(*arguments)
    with torch.enable_grad(), pytest.raises(RuntimeError, match="no gradient"):
        kernels.sum_(x.requires_grad_(), state)
    assert torch.equal(state, before)


def test_autograd_learns_of_an_update(kernels):
    x, state = inputs(5)
    version = state._version
    kernels.sum_(x, state)
    assert state._version > version
    with torch.inference_mode():
        check(kernels.sum_, *inputs(5))


def test_a_file_can_be_loaded_twice(kernels):
    again = load(kernels.__file__)
    assert again.OPERATORS[0].name != kernels.OPERATORS[0].name
    check(again.sum_, *inputs(3))


def test_the_operator_declares_what_it_does(kernels):
    checks = ["test_schema", "test_faketensor"]
    torch.library.opcheck(kernels.OPERATORS[0].overload, (*inputs(6), 2.0), test_utils=checks)


def test_one_compiled_graph_serves_both_kernels(kernels):
    compiled = torch.compile(
        lambda *given: kernels.sum_(*given) * 1, fullgraph=True, dynamic=True, backend=BACKEND
    )
    check(compiled, *inputs(5))
    with torch.compiler.set_stance("fail_on_recompile"):
        check(compiled, *inputs(250))


def test_threads_do_not_mix_their_arguments(kernels):
    cases = [inputs(8) for _ in range(4)]
    expected = [state + 50 * x for x, state in cases]
    threads = [
        threading.Thread(target=lambda c=c: [kernels.sum_(*c) for _ in range(50)]) for c in cases
    ]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, threads))
    assert_close([state for _, state in cases], expected)


@needs_gpu
def test_work_goes_on_the_current_stream(kernels):
    x, state = inputs(200)
    kernels.sum_(x, state)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(100_000_000)
        x.fill_(1)
        assert_close(kernels.sum_(x, state, 1.0), torch.full((200, 1), 16.0, device=DEVICE))


@needs_gpu
def test_even_a_first_call_can_be_captured_in_a_graph(kernels):
    fresh, graph = load(kernels.__file__), torch.cuda.CUDAGraph()
    x, state = inputs(200)
    with torch.cuda.graph(graph):
        y = fresh.sum_(x, state)
    for _ in range(2):
        x.normal_()
        check(lambda *_: graph.replay() or y, x, state)


@needs_gpu
def test_the_cuda_export_takes_the_whole_family(run):
    source = landrace("export", run[0], "--format", "cuda", "--task", "sum")
    assert "sum_kernels_1::" in source and "int64_t dim_rows," in source


@needs_gpu
def test_every_kind_of_launch_runs_also_in_a_graph(tmp_path):
    data = DATA.parent.parent / "exporters/data"
    (tmp_path / "k.cu").write_text((data / "every_feature.cu").read_text())
    (tmp_path / "t.yaml").write_text(
        "name: every\ndims: {n: 4096}\nreference: k.cu\noutputs: {y: 'f32[n]'}\nupdates: [state]\n"
        "inputs: {x: 'f32[n]', gain: {type: f32, value: 1.5}, state: 'f32[n]'}\n"
    )
    search(tmp_path / "run", tmp_path / "t.yaml")
    every, x, state = export(tmp_path / "run").every, randn(4096), torch.zeros(4096, device=DEVICE)
    expected = (x * 2 + 0.25) / x.square().sum()
    torch.testing.assert_close(every(x, 2.0, state), expected, rtol=1e-4, atol=1e-9)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = every(x, 2.0, state)
    graph.replay()
    graph.replay()
    torch.testing.assert_close(y, expected, rtol=1e-4, atol=1e-9)
    assert_close(state, 3 * x)
