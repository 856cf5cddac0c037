"""Sets an exported problem against PyTorch. These run in child processes."""

import base64
import contextlib
import gc
import json
import os
import statistics
import time
import warnings
from pathlib import Path
from typing import Any

import torch

from landrace.contest import COMPILED, EAGER, KERNELS, import_export
from landrace.last_word import Disagreement
from landrace.manifest import Manifest, Tensor
from landrace.original import build_tree, load_original, settings
from landrace.peers import load_contest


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


def read_traced(traced: Path) -> tuple[Manifest, bytes]:
    fields = json.loads(traced.read_text())
    manifest = Manifest.from_json(fields["readings"][0]["manifest"])
    return manifest, base64.b64decode(fields["program"])


def _hollow(tensor: Tensor, anchor: Any) -> Any:
    """It has a shape, but no memory of its own, and must not be read."""
    storage = torch._C._construct_storage_from_data_pointer(anchor.data_ptr(), anchor.device, 2**40)
    empty = torch.empty(0, dtype=getattr(torch, tensor.dtype), device=anchor.device)
    return empty.set_(storage, 0, tensor.shape, tensor.strides)


def warm(traced: Path, device: str) -> None:
    """Fills Inductor's caches on disk. It runs no kernel, so that searches are not disturbed."""
    from torch._inductor.compile_fx import compile_fx

    def compile_only(graph: Any, inputs: Any) -> Any:
        compile_fx(graph, inputs)
        return lambda *_: next(iter(()))

    os.setpriority(os.PRIO_PROCESS, 0, 19)
    _configure_compiler()
    manifest, program = read_traced(traced)
    module = load_original(manifest, program, "meta").to_empty(device=device)
    anchor = torch.empty(1, device=device)
    tensors = [_hollow(tensor, anchor) for tensor in manifest.tensors]
    with settings(manifest.precision), torch.no_grad(), contextlib.suppress(StopIteration):
        compiled = torch.compile(module, backend=compile_only, dynamic=False, fullgraph=True)
        compiled(*build_tree(manifest.args, tensors))
    del module, compiled
    release_memory()


def warm_export(folder: Path) -> None:
    """Fills NVRTC's cache on disk, where it has one."""
    export = import_export(folder / "exported.py")
    for kernel in export.TRACES[0].operator.kernels:
        launches = kernel.plan(kernel.high).launches
        export.compile_cubin(kernel, sorted({launch.kernel for launch in launches}))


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


def _duel(traced: Path, folder: Path, device: str, with_compiler: bool) -> dict[str, Any]:
    manifest, program = read_traced(traced)
    (folder / "program").write_bytes(program)
    start = time.monotonic()
    contest = load_contest(folder, manifest, torch.device(device), 0)
    with settings(manifest.precision):
        try:
            contest.check(0)
        except Disagreement as error:
            return {"verdict": f"wrong: {error}"}
        checked = time.monotonic()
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
    }


def measure(traced: Path, folder: Path, device: str, with_compiler: bool) -> dict[str, Any]:
    """`folder` has exported.py. It leaves the device's memory free for the next search."""
    try:
        return _duel(traced, folder, device, with_compiler)
    finally:
        release_memory()


def passes_own_check(problem: Path, traced: Path, folder: Path, device: str) -> bool:
    """KernelBench's comparison: its own inputs and parameters, and `allclose` at 1e-4."""
    manifest, _ = read_traced(traced)
    original, export = import_export(problem), import_export(folder / "exported.py")
    with torch.device(device), settings(manifest.precision), torch.no_grad():
        torch.manual_seed(0)
        reference = original.Model(*original.get_init_inputs()).train(not manifest.original.eval)
        ours = export.ModelNew(*original.get_init_inputs()).train(not manifest.original.eval)
        ours.load_state_dict(reference.state_dict())
        inputs = original.get_inputs()
        with warnings.catch_warnings():
            warnings.simplefilter("error", export.FallbackWarning)
            got = ours(*(x.clone() if torch.is_tensor(x) else x for x in inputs))
        pieces = (each.flatten().split(2**26) for each in (reference(*inputs), got))
        passes = all(torch.allclose(a, b, 1e-4, 1e-4) for a, b in zip(*pieces, strict=True))
    del reference, ours, inputs, got
    torch.cuda.empty_cache()
    return passes
