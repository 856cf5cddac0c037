"""Calls torch.export, and reads and writes its .pt2 files."""

from __future__ import annotations

import copy
import dataclasses
import io
import os
from typing import Any
from unittest import mock

import torch
from torch.utils._pytree import tree_map_only

from landrace.manifest import Original
from landrace.original import current_precision
from landrace.tracing.errors import Origin
from landrace.tracing.traced import Subject
from landrace.tracing.watching import Observed, watching

_LARGEST_KEPT_FILE = 8 << 20  # A run stores the program, and sends it to workers.
_LARGEST_KEPT_WEIGHT = 4096


def _causal_by_hint(mask: Any, is_causal: bool | None = None, size: int | None = None) -> bool:
    """nn.Transformer reads a mask's values only to pick a faster way to the same result."""
    return is_causal is True


def export(module: Any, args: Any, kwargs: Any, dynamic_shapes: Any = None) -> tuple[Any, Observed]:
    # A tensor that is passed twice, or beside a view of it, need not be so in other calls.
    def unshared(x: Any) -> Any:
        return x.new_empty_strided(x.shape, x.stride())

    with torch.no_grad():
        args, kwargs = tree_map_only(torch.Tensor, unshared, (tuple(args), dict(kwargs)))
        with (
            mock.patch("torch.nn.modules.transformer._detect_is_causal_mask", _causal_by_hint),
            watching(module) as observed,
        ):
            exported = torch.export.export(
                module, args, kwargs, dynamic_shapes=dynamic_shapes, strict=False
            )
    return exported, observed


def _stub(weight: Any) -> Any:
    large = weight.is_floating_point() and weight.numel() > _LARGEST_KEPT_WEIGHT
    if not large or not weight.is_contiguous():
        return weight
    stub = weight.new_zeros(1).expand(weight.shape)
    return torch.nn.Parameter(stub, False) if isinstance(weight, torch.nn.Parameter) else stub


def slim_program(exported: Any) -> tuple[bytes, bool]:
    """A .pt2 file without example inputs, and whether it is small enough to keep its weights."""
    weights = exported.state_dict
    has_weights = sum(x.numel() * x.element_size() for x in weights.values()) <= _LARGEST_KEPT_FILE
    slim = copy.copy(exported)
    slim._example_inputs = None
    if not has_weights:
        slim._state_dict = {name: _stub(weight) for name, weight in weights.items()}
    buffer = io.BytesIO()
    torch.export.save(slim, buffer)
    return buffer.getvalue(), has_weights


def _refuse_training_mode(exported: Any, file: str) -> None:
    for node in exported.graph.nodes:
        names = [
            each.name for each in getattr(getattr(node.target, "_schema", None), "arguments", [])
        ]
        given = dict(zip(names, node.args, strict=False))
        keeps_statistics = given.get("training") and given.get("running_mean") is not None
        if keeps_statistics or (given.get("train") and given.get("p")):
            raise Origin(file).error(
                f"--eval cannot change a .pt2 file, whose {node.target} is in training mode; call "
                ".eval() before torch.export.export"
            )


def read_exported(file: str, evaluating: bool) -> Subject:
    with open(file, "rb") as stream:
        program = stream.read()
    try:
        exported = torch.export.load(io.BytesIO(program))
    except Exception as error:
        cause = str(error).split("\n")[0]
        raise Origin(file).error(f"torch.export.load cannot read it: {cause}") from error
    if evaluating:
        _refuse_training_mode(exported, file)
    original = Original("exported", os.path.basename(file))
    if len(program) > _LARGEST_KEPT_FILE:
        program, has_weights = slim_program(exported)
        original = dataclasses.replace(original, has_weights=has_weights)
    name = os.path.splitext(original.file)[0]
    examples = exported.example_inputs
    return Subject(name, file, exported, examples, original, program, current_precision())
