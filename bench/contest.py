"""Checks an exported kernel against PyTorch, then times the two. Runs in child processes."""

import gc
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch

from exported import Export
from gpu_timing import time_interleaved
from task_data import Inputs, compare, make_inputs
from twins import TWINS, Twin

DEVICE = "cuda"
COPY_BYTES = 2 << 30


def _compile(function: Twin) -> Any:
    from torch._inductor import config

    # Inductor picks among its kernels by timing them. Picks made while other processes share the
    # GPU would be poor, so only the compiled code is cached, and the picks are made afresh.
    config.autotune_local_cache = False
    config.compile_threads = 1
    return torch.compile(function, dynamic=False)


def _release_memory() -> None:
    gc.collect()
    torch.cuda.empty_cache()


def prepare(with_compiler: bool) -> dict[str, str]:
    """Pays a process's one-off costs, and describes the environment."""
    x = torch.ones(8, device=DEVICE)
    if with_compiler:
        _compile(lambda tensor: (tensor.sin().sum(),))(x)
    return {
        "device": torch.cuda.get_device_name(0),
        "torch": str(torch.__version__),
        "torch_cuda": str(torch.version.cuda),
    }


def warm(task_file: Path) -> None:
    """Leaves the twin's compiled code in Inductor's caches on disk."""
    _compile(TWINS[task_file.stem])(**make_inputs(task_file, DEVICE))
    torch.cuda.synchronize()
    _release_memory()


def check(export: Export, twin: Twin, inputs: Inputs, stream: int) -> float:
    """Returns the worst output's relative L2 error, or raises Mismatch."""
    copies = {name: tensor.clone() for name, tensor in export.updates.items()}
    # PyTorch goes first, so that a kernel which writes to its inputs cannot change the truth.
    expected = dict(zip(export.outputs, twin(**(inputs | copies)), strict=True)) | copies
    export.launch(stream)
    actual = export.outputs | export.updates
    return max(compare(name, actual[name], expected[name]) for name in actual)


def _measure(task_file: Path, source: Path, library: Path, with_pytorch: bool) -> dict[str, float]:
    twin = TWINS[task_file.stem]
    inputs = make_inputs(task_file, DEVICE)
    export = Export(source, library, inputs, DEVICE)
    stream = torch.cuda.current_stream().cuda_stream
    originals = {name: tensor.clone() for name, tensor in export.updates.items()}

    def restore() -> None:
        for name, tensor in export.updates.items():
            tensor.copy_(originals[name])

    figures = {"l2_error": check(export, twin, inputs, stream)}
    copy_from = torch.randn(COPY_BYTES // 4, device=DEVICE)
    contenders: dict[str, Callable[[], object]] = {
        "landrace": partial(export.launch, stream),
        "copy": partial(torch.empty_like(copy_from).copy_, copy_from),
    }
    if with_pytorch:
        contenders["eager"] = partial(twin, **inputs)
        contenders["compile"] = partial(_compile(twin), **inputs)
    timings = time_interleaved(contenders, restore)

    figures["torch_copy_bytes_per_second"] = 2 * COPY_BYTES / (timings.pop("copy").ms / 1e3)
    for name, timing in timings.items():
        figures |= {f"{name}_{field}": value for field, value in vars(timing).items()}
    return figures


def measure(task_file: Path, source: Path, library: Path, with_pytorch: bool) -> dict[str, float]:
    """Returns the task's figures by column, and leaves the device's memory free for a search."""
    figures = _measure(task_file, source, library, with_pytorch)
    _release_memory()
    return figures
