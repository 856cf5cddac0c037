"""Observes what a call does that its graph would not show, and refuses what would be lost."""

from __future__ import annotations

import contextlib
import random
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from landrace.manifest import Precision
from landrace.original import current_precision
from landrace.tracing.errors import Untraceable
from landrace.tracing.steps import exact

_MODULE_FIELDS = frozenset(vars(torch.nn.Module()))


@dataclass
class Observed:
    reads_mode: list[str] = field(default_factory=list)  # Submodules whose `training` is read.
    assigned: list[str] = field(default_factory=list)  # Attributes that are replaced or grow.
    draws: bool = False  # From Python's or NumPy's generator.
    # What PyTorch's settings allowed throughout, as forward may change them.
    allowed: Precision = field(default_factory=lambda: Precision(True, True))


def _attributes(module: Any) -> dict[str, Any]:
    return {
        f"{path}.{name}".lstrip("."): len(value) if isinstance(value, list | dict) else value
        for path, part in module.named_modules()
        for name, value in vars(part).items()
        if name not in _MODULE_FIELDS
        and isinstance(value, torch.Tensor | int | float | list | dict)
    }


def _is_same(old: Any, new: Any) -> bool:
    return old is new or (isinstance(old, int | float) and type(new) is type(old) and old == new)


def _generators() -> Any:
    numpy = getattr(sys.modules.get("numpy"), "random", None)
    return random.getstate(), numpy and [str(part) for part in numpy.get_state()[1:3]]


def _layouts(args: Any) -> list[Any]:
    return [n for x in tree_leaves(args) if torch.is_tensor(x) for n in (*x.shape, *x.stride())]


def _check_replaced(name: str, old: Any, new: Any, returned: Any) -> None:
    """Export turns an assignment to a buffer into a copy, after the rest of the call."""
    if old is None or new is None or (old.shape, old.dtype) != (new.shape, new.dtype):
        raise Untraceable(
            f"forward gives the buffer '{name}' another shape or type; allocate it whole, and "
            "write to a part of it"
        )
    if any(torch.is_tensor(x) and torch._C._is_alias_of(x, old) for x in tree_leaves(returned)):
        raise Untraceable(
            f"forward returns the buffer '{name}' and replaces it; return a clone() of it"
        )


class _Watcher(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    """Acts only between `begin` and `end`, and so not on export's own work."""

    def __init__(self) -> None:
        super().__init__()
        self.observed, self._depth = Observed(), 0

    def begin(self, module: Any, args: Any) -> None:
        self._depth += 1
        if self._depth == 1:
            self._attributes, self._generators = _attributes(module), _generators()
            self._buffers = dict(module.named_buffers(remove_duplicate=False))
            self._args, self._layouts = args, _layouts(args)

    def end(self, module: Any, _: Any, returned: Any) -> None:
        self._depth -= 1
        if self._depth:
            return
        if [*map(exact, _layouts(self._args))] != [*map(exact, self._layouts)]:
            raise Untraceable("forward changes an argument's shape in place, as squeeze_() does")
        before, after = self._attributes, _attributes(module)
        self.observed.assigned = [
            name for name in before | after if not _is_same(before.get(name), after.get(name))
        ]
        self.observed.draws = _generators() != self._generators
        buffers = dict(module.named_buffers(remove_duplicate=False))
        for name in self._buffers | buffers:
            if self._buffers.get(name) is not buffers.get(name):
                _check_replaced(name, self._buffers.get(name), buffers.get(name), returned)

    def __torch_function__(self, call: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        # Dynamo reads the bodies of operators such as flex_attention, and cannot follow this.
        if self._depth and not torch.compiler.is_dynamo_compiling():
            # Export loses track of a tensor at .data, and takes no note of an assignment to it.
            if call == torch.Tensor.data.__get__:
                return args[0].detach()
            if call == torch.Tensor.data.__set__:
                raise Untraceable("an assignment to .data cannot be traced; use .copy_() instead")
            allowed, now = self.observed.allowed, current_precision()
            allowed.matmul_tf32 &= now.matmul_tf32
            allowed.convolution_tf32 &= now.convolution_tf32
        return call(*args, **(kwargs or {}))


@contextlib.contextmanager
def watching(module: Any) -> Iterator[Observed]:
    paths = {id(part): path for path, part in module.named_modules()}
    watcher = _Watcher()
    observed = watcher.observed

    def read_mode(part: Any) -> Any:
        if id(part) in paths and paths[id(part)] not in observed.reads_mode:
            observed.reads_mode.append(paths[id(part)])
        return vars(part)["training"]

    torch.nn.Module.training = property(read_mode, lambda part, on: vars(part).update(training=on))
    try:
        # Export puts the attributes back, so they are compared inside the call.
        with (
            module.register_forward_pre_hook(watcher.begin, prepend=True),
            module.register_forward_hook(watcher.end),
            watcher,
        ):
            yield observed
    finally:
        del torch.nn.Module.training
