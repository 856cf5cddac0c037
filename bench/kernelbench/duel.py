"""Sets an exported problem against PyTorch. These run in child processes."""

import contextlib
import gc
import os
import statistics
import time
import warnings
from pathlib import Path
from typing import Any
from unittest import mock

import torch

from landrace.contest import COMPILED, EAGER, KERNELS, Contest
from landrace.last_word import Disagreement
from landrace.manifest import Tensor
from landrace.original import build_tree, settings
from sides import Problem, load_export, load_problem


class _AboutToRun(Exception):
    pass


def _configure_compiler() -> None:
    from torch._inductor import config

    # Inductor picks among its kernels by timing them, so only the compiled code is cached, and the
    # picks are made in the process that measures.
    config.autotune_local_cache = False
    config.compile_threads = 1
    warnings.simplefilter("ignore")


def release_memory() -> None:
    torch._dynamo.reset()
    gc.collect()
    torch.cuda.empty_cache()


def _hollow(tensor: Tensor, anchor: Any) -> Any:
    """It has a shape, but no memory of its own, and must not be read."""
    storage = torch._C._construct_storage_from_data_pointer(anchor.data_ptr(), anchor.device, 2**40)
    empty = torch.empty(0, dtype=getattr(torch, tensor.dtype), device=anchor.device)
    return empty.set_(storage, 0, tensor.shape, tensor.strides)


def _compile_without_running(problem: Problem, device: str) -> None:
    """As `torch.compile` would at the first call of any module of the problem's class."""
    from torch._inductor.output_code import CompiledFxGraph

    module = problem.build(problem.file.Model, "meta").to_empty(device=device)
    anchor = torch.empty(1, device=device)
    tensors = [_hollow(tensor, anchor) for tensor in problem.manifest.tensors]
    with (
        settings(problem.manifest.precision),
        torch.no_grad(),
        mock.patch.object(CompiledFxGraph, "__call__", _refuse_to_run),
        contextlib.suppress(_AboutToRun),
    ):
        # Between the parts of a broken graph, eager PyTorch would read the hollow tensors.
        compiled = torch.compile(module, dynamic=False, fullgraph=True)
        compiled(*build_tree(problem.manifest.args, tensors))


def _refuse_to_run(*_: Any) -> None:
    raise _AboutToRun


def warm(traced: Path, device: str) -> None:
    """Fills Inductor's caches on disk. It runs no kernel, so that searches are not disturbed."""
    os.setpriority(os.PRIO_PROCESS, 0, 19)
    _configure_compiler()
    try:
        _compile_without_running(load_problem(traced), device)
    finally:
        release_memory()


def warm_export(folder: Path, device: str) -> None:
    """Compiles its kernels, which fills NVRTC's cache on disk where it has one."""
    load_export(folder).TRACES[0].operator.load(torch.empty(0, device=device).device)


def rehearse(traced: Path, folder: Path, device: str, with_compiler: bool) -> str:
    """Does what `measure` can do before its turn. Gives the cause if it left some of that."""
    try:
        warm_export(folder, device)
        if with_compiler:
            _compile_without_running(load_problem(traced), device)
    except Exception as error:
        return f"{type(error).__name__}: {error}".partition("\n")[0]
    finally:
        gc.collect()
        torch.cuda.empty_cache()
    return ""


def device_name(device: str) -> str:
    return str(torch.cuda.get_device_name(0)) if device == "cuda" else device


def prepare(device: str, with_compiler: bool, tunes_cudnn: bool) -> dict[str, str]:
    """Pays the one-off costs of the process that measures."""
    _configure_compiler()
    torch.backends.cudnn.benchmark = tunes_cudnn
    if with_compiler:
        torch.compile(lambda x: x.sin().sum())(torch.ones(8, device=device))
    gc.freeze()  # Or each collection would walk all of PyTorch.
    return {"torch": str(torch.__version__), "torch_cuda": str(torch.version.cuda)}


def _duel(problem: Problem, export: Any, device: str, with_compiler: bool) -> dict[str, Any]:
    start = time.monotonic()
    contest = Contest(export, *problem.pair(export, device), torch.device(device), 0)
    try:
        contest.check(0)
    except Disagreement as error:
        return {"verdict": f"wrong: {error}"}
    checked, compilations = time.monotonic(), torch._dynamo.utils.counters["stats"]
    graphs = compilations["unique_graphs"]
    samples = contest.time(0, with_compiler)
    medians = {name: statistics.median(each) for name, each in samples.items()}
    own = medians.pop(KERNELS)
    return {
        "verdict": "correct",
        "eager_ms": medians[EAGER],
        "compile_ms": medians.get(COMPILED),
        "landrace_ms": own,
        "speedup": min(medians.values()) / own,
        "comparing_s": checked - start,
        "timing_s": time.monotonic() - checked,
        "compiled_in_turn": compilations["unique_graphs"] - graphs,
    }


def _passes_own_check(problem: Problem, export: Any, device: str) -> bool:
    """KernelBench's comparison: its own inputs and parameters, and `allclose` at 1e-4."""
    torch.manual_seed(0)
    reference, ours = problem.pair(export, device)
    with torch.device(device), torch.no_grad():
        inputs = problem.file.get_inputs()
        with warnings.catch_warnings():
            warnings.simplefilter("error", export.FallbackWarning)
            got = ours(*(x.clone() if torch.is_tensor(x) else x for x in inputs))
        pieces = (each.flatten().split(2**26) for each in (reference(*inputs), got))
        return all(torch.allclose(a, b, 1e-4, 1e-4) for a, b in zip(*pieces, strict=True))


def measure(
    traced: Path, folder: Path, device: str, with_compiler: bool, own_check: bool
) -> dict[str, Any]:
    """`folder` has exported.py. It leaves the device's memory free for the next search."""
    problem, export = load_problem(traced), load_export(folder)
    try:
        with settings(problem.manifest.precision):
            row = _duel(problem, export, device, with_compiler)
            if own_check:
                gc.collect()
                passes = _passes_own_check(problem, export, device)
                row["kernelbench_pass"] = "yes" if passes else "no"
        return row
    finally:
        release_memory()
