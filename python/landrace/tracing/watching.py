"""Observes what a call does with a module's Python state, of which a graph shows nothing."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import torch


@dataclass
class Observed:
    reads_mode: list[str] = field(default_factory=list)  # Submodules whose `training` is read.
    assigned: list[str] = field(default_factory=list)  # Tensors and numbers that are replaced.


def _state(module: Any) -> dict[str, Any]:
    return {
        f"{path}.{name}".lstrip("."): value
        for path, part in module.named_modules()
        for name, value in vars(part).items()
        if isinstance(value, torch.Tensor | int | float)
    }


@contextlib.contextmanager
def watching(module: Any) -> Iterator[Observed]:
    paths = {id(part): path for path, part in module.named_modules()}
    observed = Observed()
    before: dict[str, Any] = {}

    def read_mode(part: Any) -> Any:
        if id(part) in paths and paths[id(part)] not in observed.reads_mode:
            observed.reads_mode.append(paths[id(part)])
        return vars(part)["training"]

    def compare(*_: Any) -> None:
        after = _state(module)
        observed.assigned = [name for name, old in before.items() if after.get(name) is not old]

    torch.nn.Module.training = property(read_mode, lambda part, on: vars(part).update(training=on))
    try:
        # Export puts the attributes back, so they are compared inside the call.
        with (
            module.register_forward_pre_hook(lambda *_: before.update(_state(module))),
            module.register_forward_hook(compare),
        ):
            yield observed
    finally:
        del torch.nn.Module.training
