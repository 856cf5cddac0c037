"""Traces a module that is in memory."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch.utils._pytree import tree_flatten, tree_leaves, tree_unflatten

from landrace.manifest import Manifest, Original, class_names, hooked_parts, plain_attributes
from landrace.original import current_precision
from landrace.tracing import families
from landrace.tracing.errors import explain
from landrace.tracing.exporting import export, slim_program
from landrace.tracing.traced import Subject, save, trace


def _arithmetic(exported: Any) -> list[Any]:
    """The graph's operators, without those that a size of 1 changes harmlessly."""
    harmless = families.RESHAPES | families.COPIES | families.EXPANSIONS | families.CASTS
    return [
        node
        for node in exported.graph.nodes
        if isinstance(node.target, torch._ops.OpOverload)
        and node.target._opname not in harmless | {"slice"}
        and isinstance(node.meta.get("val"), torch.Tensor | tuple | list)
    ]


def _same_arithmetic(general: Any, special: Any) -> bool:
    """Where the general graph computes a size, the special one has a number."""
    ours, theirs = _arithmetic(general), _arithmetic(special)
    if [node.target for node in ours] != [node.target for node in theirs]:
        return False
    pairs = zip(
        *(tree_leaves([(x.args, x.kwargs) for x in each]) for each in (ours, theirs)), strict=True
    )
    return all(isinstance(a, torch.fx.Node) or a == b for a, b in pairs)


def _least_size(module: Any, exported: Any, call: Any) -> int:
    """Export takes a dynamic size to be at least 2, so it misses a branch for a single token."""
    fakes = {node.name: node.meta.get("val") for node in exported.graph.nodes}
    specs = [x for x in exported.graph_signature.input_specs if x.kind.name == "USER_INPUT"]
    given, structure = tree_flatten(call)
    shapes = [getattr(fakes[spec.arg.name], "shape", ()) for spec in specs]
    symbols = {str(size) for shape in shapes for size in shape if not isinstance(size, int)}
    for ones in (
        {frozenset(symbols), *(frozenset([symbol]) for symbol in symbols)} if symbols else ()
    ):
        leaves = [
            x[tuple(slice(1 if str(size) in ones else None) for size in shape)] if shape else x
            for x, shape in zip(given, shapes, strict=True)
        ]
        try:
            if not _same_arithmetic(
                exported, export(module, *tree_unflatten(leaves, structure))[0]
            ):
                return 2
        except Exception:
            return 2
    return 1


def trace_live(
    module: Any,
    args: Sequence[Any],
    kwargs: Mapping[str, Any] | None = None,
    *,
    path: str | os.PathLike[str],
    name: str | None = None,
    dynamic_shapes: Any = None,
    tune_at: Sequence[int] | None = None,
) -> Manifest:
    """Writes `path`, a .traced file for `landrace run`. `dynamic_shapes` is torch.export's.

    The module and the arguments are left as they were. The front end may yet refuse the run-time
    dim of the manifest that is returned, so a task's own manifest is the one that holds.
    """
    name = name or type(module).__name__
    call = tuple(args), dict(kwargs or {})
    try:
        original = Original("exported", name, attributes=plain_attributes(module))
        original.classes, original.hooked = class_names(module), hooked_parts(module)
        exported, observed = export(module, *call, dynamic_shapes)
        subject = Subject(name, name, exported, call, original, b"", current_precision(), observed)
        original.reads_mode = observed.reads_mode
        subject.least_size = _least_size(module, exported, call)
        subject.program, original.has_weights = slim_program(exported)
        fields = trace(subject, tune_at or ())
    except Exception as error:
        raise explain(error, name) from error
    save(fields, path)
    return Manifest.from_json(fields["readings"][0]["manifest"])
