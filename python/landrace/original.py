"""Makes the module that a task was traced from, and seeded inputs and parameters for it."""

from __future__ import annotations

import contextlib
import itertools
import linecache
import math
import os
import sys
import types
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch

from landrace.manifest import Manifest, Precision, Tensor, Tree, evaluate
from landrace.runtime.originals import load_program

_serial = itertools.count()


def run_source(source: str, file: str, folder: str = "") -> types.ModuleType:
    """Runs a file's text as a new module, which may import its neighbours in `folder`."""
    namespace = types.ModuleType(f"_landrace_model_{next(_serial)}")
    namespace.__file__ = path = os.path.join(folder, file)
    sys.modules[namespace.__name__] = namespace
    linecache.cache[path] = (len(source), None, source.splitlines(keepends=True), path)
    if os.path.isdir(folder) and folder not in sys.path:
        sys.path.append(folder)
    exec(compile(source, path, "exec", dont_inherit=True), namespace.__dict__)
    return namespace


def init_arguments(namespace: types.ModuleType) -> list[Any]:
    given: Any = getattr(namespace, "get_init_inputs", list)()
    return [] if given is None else list(given)


class OnCpu(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    """Lets a file that names the CUDA device run without one."""

    def __torch_function__(self, call: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        def moved(thing: Any) -> Any:
            names_cuda = isinstance(thing, str | torch.device) and str(thing).startswith("cuda")
            return "cpu" if names_cuda else thing

        if call is torch.Tensor.cuda:
            return args[0]
        named = {key: moved(value) for key, value in (kwargs or {}).items()}
        return call(*(map(moved, args) if call is torch.Tensor.to else args), **named)


def load_original(manifest: Manifest, program: bytes, device: Any = "cpu") -> Any:
    """The module, on the device and in its mode. Call it under `settings(manifest.precision)`."""
    original, device = manifest.original, torch.device(device)
    if original.kind == "exported":
        return load_program(program, device, original.has_weights)
    with settings(manifest.precision), OnCpu() if device.type == "cpu" else device:
        namespace = run_source(program.decode(), original.file, original.folder)
        module = namespace.Model(*init_arguments(namespace))
    if original.eval:
        module.eval()
    return module.to(device)


def current_precision() -> Precision:
    def is_tf32(*levels: Any) -> bool:
        chosen = (level.fp32_precision for level in levels)
        return next((each for each in chosen if each != "none"), "ieee") != "ieee"

    backends = torch.backends
    if not hasattr(backends, "fp32_precision"):
        return Precision(backends.cuda.matmul.allow_tf32, backends.cudnn.allow_tf32)
    return Precision(
        is_tf32(backends.cuda.matmul, backends),
        is_tf32(backends.cudnn.conv, backends.cudnn, backends),
    )


def _set_precision(precision: Precision) -> None:
    torch.backends.cuda.matmul.allow_tf32 = precision.matmul_tf32
    torch.backends.cudnn.allow_tf32 = precision.convolution_tf32


@contextlib.contextmanager
def settings(precision: Precision) -> Iterator[None]:
    """Sets PyTorch's precision, and afterwards undoes that and any change of default type."""
    before, dtype = current_precision(), torch.get_default_dtype()
    general = getattr(torch.backends, "fp32_precision", None)
    _set_precision(precision)
    try:
        yield
    finally:
        if general is not None:
            torch.backends.fp32_precision = general
        _set_precision(before)
        torch.set_default_dtype(dtype)


def find_tensor(module: Any, name: str) -> Any:
    """The parameter, buffer or attribute at a dotted path."""
    for part in name.split("."):
        module = module[int(part)] if isinstance(module, list | tuple) else getattr(module, part)
    return module


def fill_randomly(values: Any, tensor: Tensor, generator: Any) -> None:
    """Signed and of unit size, or else within the tensor's range."""
    if values.dtype == torch.bool:
        values.bernoulli_(generator=generator)
    elif not values.is_floating_point():
        low, high = tensor.range or (-100, 100)
        values.random_(int(low), int(high) + 1, generator=generator)
    elif tensor.range and tensor.range[1] <= 1:
        values.uniform_(*tensor.range, generator=generator)
    elif tensor.range:
        values.normal_(generator=generator).abs_().add_(0.05).clamp_(*tensor.range)
    else:
        values.normal_(generator=generator)
    if tensor.special is not None:
        mixed = torch.empty_like(values, dtype=torch.bool).bernoulli_(0.1, generator=generator)
        values.masked_fill_(mixed, tensor.special)


def random_tensor(tensor: Tensor, symbols: Mapping[str, int], device: Any, generator: Any) -> Any:
    shape = [evaluate(size, symbols) for size in tensor.shape]
    strides = [evaluate(stride, symbols) for stride in tensor.strides]
    span = 1 + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
    dtype = getattr(torch, tensor.dtype)
    memory = torch.empty(span if all(shape) else 0, dtype=dtype, device=device)
    fill_randomly(memory, tensor, generator)
    return memory.as_strided(shape, strides)


def build_tree(tree: Tree, tensors: Mapping[int, Any] | Sequence[Any]) -> Any:
    """The Python value that a tree stands for. A class that is not loaded becomes its base."""
    if "tensor" in tree:
        return tensors[tree["tensor"]]
    if "float" in tree:
        return float(tree["float"])
    if "dtype" in tree:
        return getattr(torch, tree["dtype"])
    if "constant" in tree:
        return tree["constant"]
    module, _, name = tree.get("class", "").partition(":")
    cls = getattr(sys.modules.get(module), name, None)
    if "dict" in tree:
        return (cls or dict)(**{key: build_tree(x, tensors) for key, x in tree["dict"].items()})
    if "list" in tree:
        return [build_tree(item, tensors) for item in tree["list"]]
    items = tuple(build_tree(item, tensors) for item in tree["tuple"])
    return items if cls is None else cls._make(items) if hasattr(cls, "_make") else cls(items)


def random_call(
    manifest: Manifest, symbols: Mapping[str, int], device: Any, seed: int
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """Arguments and keyword arguments with the traced strides, made on the device."""
    generator = torch.Generator(device).manual_seed(seed)
    tensors = {
        position: random_tensor(tensor, symbols, device, generator)
        for position, tensor in enumerate(manifest.tensors)
        if tensor.kind == "argument"
    }
    return build_tree(manifest.args, tensors), build_tree(manifest.kwargs, tensors)


def randomise_parameters(module: Any, manifest: Manifest, seed: int) -> None:
    """Redraws the floating parameters and buffers that the kernels read.

    A weight is scaled by its fan-in, so that what follows it stays in its usual range.
    """
    for position, tensor in enumerate(manifest.tensors):
        if tensor.kind not in ("parameter", "buffer") or tensor.input is None:
            continue
        values = find_tensor(module, tensor.names[0]).detach()
        if not values.is_floating_point():
            continue
        fill_randomly(values, tensor, torch.Generator(values.device).manual_seed(seed + position))
        if values.dim() > 1 and not tensor.range:
            values.mul_(1 / math.sqrt(math.prod(values.shape[1:])))
        for tied in tensor.names[1:]:
            find_tensor(module, tied).detach().copy_(values)
