"""What goes into an exported program and what comes out, in a manifest's terms."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch._subclasses.fake_tensor import is_fake
from torch.export.graph_signature import InputKind
from torch.utils._pytree import tree_leaves, tree_unflatten

from landrace.manifest import Tree
from landrace.tracing.errors import Origin
from landrace.tracing.steps import SYMBOLIC, Names, Step, Value, exact, literal

_KINDS = {
    InputKind.USER_INPUT: "argument",
    InputKind.PARAMETER: "parameter",
    InputKind.BUFFER: "buffer",
}
_LARGEST_CONSTANT = 2**16


@dataclass(frozen=True)
class Slot:
    """Stands for a tensor in a tree."""

    position: int


def tree_of(thing: Any) -> Tree:
    if isinstance(thing, Slot):
        return {"tensor": thing.position}
    if isinstance(thing, torch.dtype):
        return {"dtype": str(thing).removeprefix("torch.")}
    if isinstance(thing, float) and not math.isfinite(thing):
        return {"float": str(thing)}
    if thing is None or type(thing) in (bool, int, float, str):
        return {"constant": thing}
    cls = type(thing)
    named = {} if cls in (dict, list, tuple) else {"class": f"{cls.__module__}:{cls.__qualname__}"}
    if isinstance(thing, dict) and all(isinstance(key, str) for key in thing):
        return {"dict": {key: tree_of(item) for key, item in thing.items()}, **named}
    if isinstance(thing, tuple):
        return {"tuple": [tree_of(item) for item in thing], **named}
    if isinstance(thing, list):
        return {"list": [tree_of(item) for item in thing]}
    return {"opaque": cls.__qualname__}


def plain_tree(leaves: list[Any], structure: Any, origin: Origin) -> Tree:
    tree = tree_of(tree_unflatten(leaves, structure))
    pending = [tree]
    while pending:
        part = pending.pop()
        if "opaque" in part:
            raise origin.error(
                f"forward takes or returns a {part['opaque']}; tensors, numbers and strings are "
                "supported, in tuples, lists and dicts with string keys"
            )
        pending += [*part.get("tuple", []), *part.get("list", []), *part.get("dict", {}).values()]
    return tree


@dataclass(eq=False)
class Source:
    """A tensor that the graph is given."""

    value: Value
    kind: Any
    names: list[str]
    example: Any

    def constant_values(self, origin: Origin) -> list[Any]:
        if is_fake(self.example) or self.example.numel() > _LARGEST_CONSTANT:
            raise origin.error(
                f"forward reads a tensor of shape {self.value.shape} that is neither an argument "
                "nor the module's; make it a buffer"
            )
        return [x if math.isfinite(x) else str(x) for x in self.example.flatten().tolist()]


def _identity(tensor: Any) -> Any:
    if is_fake(tensor) or tensor.is_meta:
        return id(tensor)
    return tensor.data_ptr(), tensor.shape, tensor.stride(), tensor.dtype


def _is_one_number(tensor: Any) -> bool:
    return bool(tensor.numel() == 1 and not is_fake(tensor) and not tensor.is_meta)


class Inputs:
    """The placeholders of an exported program. Tied weights are one source."""

    def __init__(self, exported: Any, examples: Any, names: Names, origin: Origin) -> None:
        self.sources: list[Source] = []
        self.placeholders: dict[str, Any] = {}  # A Value, or a number or another constant.
        self.literals: list[Step] = []
        self.symbols: dict[Any, int] = {}  # With the example's sizes.
        self._names, self._origin = names, origin
        self._held = {**exported.state_dict, **exported.constants}
        self._tied: dict[Any, Source] = {}
        fakes = {x.name: x.meta.get("val") for x in exported.graph.nodes if x.op == "placeholder"}
        shown = iter(tree_leaves(examples) if examples else ())
        leaves = []
        for spec in exported.graph_signature.input_specs:
            fake = fakes[spec.arg.name]
            self._note_symbols(fake)
            if spec.kind == InputKind.USER_INPUT:
                leaves.append(self._add_argument(spec, fake, next(shown, None)))
            elif isinstance(fake, torch.Tensor):
                self._add_held(spec, fake)
        self.args, self.kwargs = plain_tree(leaves, exported.call_spec.in_spec, origin)["tuple"]

    def _note_symbols(self, fake: Any) -> None:
        is_tensor = isinstance(fake, torch.Tensor)
        for size in (*fake.shape, *fake.stride(), fake.storage_offset()) if is_tensor else [fake]:
            if not isinstance(size, SYMBOLIC):
                continue
            for symbol in size.node.expr.free_symbols:
                environment = size.node.shape_env
                hints = getattr(environment, "backed_var_to_val", None) or environment.var_to_val
                self.symbols[symbol] = int(hints.get(symbol, 2))

    def _add(self, spec: Any, fake: Any, kind: str, name: str, example: Any) -> Source:
        source = Source(Value(self._names.fresh(name), fake), kind, [name], example)
        self.sources.append(source)
        self.placeholders[spec.arg.name] = source.value
        return source

    def _add_argument(self, spec: Any, fake: Any, example: Any) -> Any:
        if isinstance(fake, torch.Tensor):
            shown = example if isinstance(example, torch.Tensor) else None
            self._add(spec, fake, "argument", spec.arg.name, shown)
            return Slot(len(self.sources) - 1)
        self.placeholders[spec.arg.name] = given = getattr(spec.arg, "value", fake)
        return constant_of(given, self.symbols)

    def _add_held(self, spec: Any, fake: Any) -> None:
        held = self._held[spec.target]
        lifted = "lifted_tensor_" in spec.target
        kind = _KINDS.get(spec.kind, "constant" if lifted else "attribute")
        if kind == "constant" and _is_one_number(held):
            self.placeholders[spec.arg.name] = value = Value(self._names.fresh("number"), fake)
            self.literals.append(literal(value, held.item(), self._origin))
        elif (first := self._tied.get(_identity(held))) is not None:
            first.names.append(spec.target)
            self.placeholders[spec.arg.name] = first.value
        else:
            self._tied[_identity(held)] = self._add(spec, fake, kind, spec.target, held)

    def source_of(self, value: Value) -> Source | None:
        return next((source for source in self.sources if source.value is value), None)

    def changed(self, target: str) -> Value:
        """The input that an output's `target` names: a module's tensor, or else a placeholder."""
        held = (x.value for x in self.sources if x.kind != "argument" and target in x.names)
        value: Value = next(held, None) or self.placeholders[target]
        return value


def constant_of(thing: Any, symbols: Mapping[Any, int]) -> Any:
    size = exact(thing)
    return size if size is thing or isinstance(size, int) else int(size.subs(symbols))
