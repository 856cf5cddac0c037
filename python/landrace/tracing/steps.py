"""An exported graph as a plain list of ATen operators over named values."""

from __future__ import annotations

import inspect
import operator
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols
from torch.utils._pytree import tree_leaves

from landrace.tracing.errors import Origin, origin_in

TYPE_NAMES = {
    torch.float64: "f64",
    torch.float32: "f32",
    torch.float16: "f16",
    torch.bfloat16: "bf16",
    torch.int32: "i32",
    torch.int64: "i64",
    torch.bool: "bool",
}
SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)
_RESERVED = "SM_COUNT None True False and or not if else inf nan null Null NULL tokens"


class Names:
    """Hands out distinct names that a task file can use."""

    def __init__(self) -> None:
        self._taken = {*_RESERVED.split(), *TYPE_NAMES.values()}

    def fresh(self, wish: str) -> str:
        stem = re.sub(r"[^A-Za-z0-9]+", "_", wish).strip("_")[-80:]
        name = stem = stem if stem[:1].isalpha() else f"t{stem}"
        count = 1
        while name in self._taken:
            count += 1
            name = f"{stem}_{count}"
        self._taken.add(name)
        return name


def exact(size: Any) -> Any:
    """An int, or a SymPy expression over the dynamic sizes. Comparing these adds no guards."""
    if not isinstance(size, SYMBOLIC):
        return size
    expression = size.node.expr
    return int(expression) if expression.is_Integer else expression


@dataclass(eq=False)
class Value:
    name: str
    fake: Any  # A tensor with its type, shape and strides.
    counts: bool = False  # It is 0, 1, 2 and so on.

    @property
    def dtype(self) -> Any:
        return self.fake.dtype

    @property
    def shape(self) -> list[Any]:
        return [exact(size) for size in self.fake.shape]

    @property
    def strides(self) -> list[Any]:
        return [exact(stride) for stride in self.fake.stride()]

    @property
    def rank(self) -> int:
        return int(self.fake.dim())


@dataclass(eq=False)
class Step:
    op: Any
    args: Sequence[Any]  # With a Value for each tensor.
    kwargs: dict[str, Any]
    results: list[Value | None]
    origin: Origin
    label: str  # The operator that the user's code called, of which this may be a part.

    def __post_init__(self) -> None:
        self.name = str(getattr(self.op, "_opname", self.op))
        self.parameters = self.op._schema.arguments if hasattr(self.op, "_schema") else []
        self.bound = {each.name: each.default_value for each in self.parameters}
        self.bound |= dict(zip(self.bound, self.args, strict=False)) | self.kwargs
        if self.name == "arange":
            self.out.counts = exact(self["start"]) in (None, 0) and self["step"] in (None, 1)
        elif self.name in ("to", "_to_copy") and not self.out.dtype.is_floating_point:
            self.out.counts = self.first.counts

    def __getitem__(self, parameter: str) -> Any:
        return self.bound.get(parameter)

    @property
    def first(self) -> Any:
        return self.args[0]

    @property
    def out(self) -> Value:
        assert self.results[0] is not None
        return self.results[0]

    @property
    def outs(self) -> list[Value]:
        return [result for result in self.results if result is not None]

    @property
    def operands(self) -> list[Value]:
        return [leaf for leaf in tree_leaves([self.args, self.kwargs]) if isinstance(leaf, Value)]


def results_of(made: Any, wish: str, names: Names) -> list[Value | None]:
    parts = made if isinstance(made, tuple | list) else [made]
    wish = re.sub("native_|_legit|_functional|_no_training", "", wish)
    return [Value(names.fresh(wish), x) if isinstance(x, torch.Tensor) else None for x in parts]


def literal(value: Value, number: Any, origin: Origin) -> Step:
    """The step that fills a value with one number."""
    return Step(torch.ops.aten.full.default, [value.fake.shape, number], {}, [value], origin, "")


def _live_nodes(graph: Any) -> Iterator[Any]:
    live = set()
    for node in reversed(graph.nodes):
        if node.op == "output" or node in live:
            live.update(node.all_input_nodes)
    return (node for node in graph.nodes if node in live and node.op == "call_function")


def _refuse_data_dependence(node: Any, origin: Origin) -> None:
    if isinstance(node.target, torch._ops.HigherOrderOperator):
        flow = node.target.name() in ("cond", "while_loop")
        cause = "data-dependent control flow" if flow else "this operator"
        raise origin.error(f"{node.target.name()}: {cause} is not supported")
    for made in tree_leaves(node.meta.get("val")):
        if isinstance(made, (torch.Tensor, *SYMBOLIC)) and free_unbacked_symbols(made):
            cause = (
                "the shape of its result is data-dependent; where() and masked_fill() keep shapes"
                if isinstance(made, torch.Tensor)
                else "it makes a data-dependent Python number; keep the value in a tensor"
            )
            raise origin.error(f"{node.target}: {cause}")


def read_graph(
    graph: Any, placeholders: dict[str, Any], names: Names, file: str
) -> tuple[list[Step], list[Any]]:
    """The steps of a functional graph, and its outputs: values, numbers and None."""
    known = dict(placeholders)
    steps = []

    def resolve(arguments: Any) -> Any:
        return torch.fx.node.map_arg(arguments, lambda node: known.get(node.name))

    for node in _live_nodes(graph):
        origin = origin_in(node.meta.get("stack_trace"), file)
        _refuse_data_dependence(node, origin)
        made = node.meta.get("val")
        if node.target is operator.getitem:
            known[node.name] = resolve(node.args[0])[node.args[1]]
        elif isinstance(made, (*SYMBOLIC, int, float)):
            known[node.name] = made
        else:
            results = results_of(made, node.name, names)
            known[node.name] = results[0] if isinstance(made, torch.Tensor) else results
            args, kwargs = resolve(node.args), dict(resolve(node.kwargs))
            label = node.target.__name__ if inspect.isroutine(node.target) else str(node.target)
            steps.append(Step(node.target, args, kwargs, results, origin, label))
    return steps, list(resolve(graph.output_node().args[0]))
