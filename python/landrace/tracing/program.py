"""An exported program, read into all that a task file and a manifest are written from."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from torch.export.graph_signature import OutputKind

from landrace.manifest import Precision
from landrace.tracing.domains import Domain, find_domains
from landrace.tracing.errors import Origin
from landrace.tracing.lowering import Lowering
from landrace.tracing.purity import aliases_of, without_mutation
from landrace.tracing.signature import Inputs, Slot, Source, constant_of, plain_tree
from landrace.tracing.spelling import Spelling
from landrace.tracing.steps import SYMBOLIC, TYPE_NAMES, Names, Value, read_graph


@dataclass
class Returned:
    value: Value  # In the graph.
    eager: Value  # With the strides that eager PyTorch gives it, and the name of its output.
    alias: Source | None = None
    offset: Any = 0


class Program:
    def __init__(self, exported: Any, examples: Any, precision: Precision, file: str) -> None:
        self.origin = Origin(file)
        self.ranges = exported.range_constraints
        self._names = Names()
        pure = without_mutation(exported, file)
        self.inputs = Inputs(pure, examples, self._names, self.origin)
        steps, outputs = read_graph(pure.graph, self.inputs.placeholders, self._names, file)

        self.updates: dict[Value, Value] = {}  # Each changed input's last value.
        returned = []
        for spec, output in zip(pure.graph_signature.output_specs, outputs, strict=True):
            if spec.kind == OutputKind.USER_OUTPUT:
                returned.append(output)
            elif spec.kind == OutputKind.USER_INPUT_MUTATION:
                self.updates[self.inputs.placeholders[spec.target]] = output
            elif spec.target is not None:
                self.updates[self.inputs.changed(spec.target)] = output
        self.returns_size = any(isinstance(output, SYMBOLIC) for output in returned)
        self.results: list[Returned] = []
        leaves = self._read_results(exported, returned)
        self.returns = plain_tree(leaves, exported.call_spec.out_spec, self.origin)

        self.outputs = [result for result in self.results if result.alias is None]
        ends = [*(result.value for result in self.outputs), *self.updates.values()]
        lowering = Lowering(self._names, Spelling(precision, self.inputs.symbols))
        lowering.needed.update(ends, self.updates)
        self.steps = lowering.lower([*self.inputs.literals, *steps])
        self.needed = lowering.needed
        self.read = [source for source in self.inputs.sources if source.value in self.needed]
        self._check(ends)
        shown = {source.value: source.example for source in self.read}
        self.domains: dict[Value, Domain] = find_domains(
            self.steps, ends, shown, self.inputs.symbols
        )

    def _read_results(self, exported: Any, returned: list[Any]) -> list[Any]:
        aliases = aliases_of(exported)
        specs = exported.graph_signature.output_specs
        positions = [at for at, spec in enumerate(specs) if spec.kind == OutputKind.USER_OUTPUT]
        nodes = exported.graph.output_node().args[0]
        slots: dict[Any, Slot] = {}
        leaves = []
        for position, value in zip(positions, returned, strict=True):
            node = nodes[position]
            if not isinstance(value, Value):
                leaves.append(constant_of(value, self.inputs.symbols))
                continue
            if node not in slots:
                slots[node] = Slot(len(self.results))
                result = Returned(value, Value(self._names.fresh("out"), node.meta["val"]))
                if position in aliases:
                    placeholder, result.offset = aliases[position]
                    result.alias = self.inputs.source_of(self.inputs.placeholders[placeholder])
                self.results.append(result)
            leaves.append(slots[node])
        return leaves

    def _check(self, ends: list[Value]) -> None:
        if not ends:
            raise self.origin.error(
                "forward computes nothing: it returns only its inputs, or views of them"
            )
        if not self.read:
            raise self.origin.error("forward's results depend on no tensor that it is given")
        for source in self.read:
            value, name = source.value, source.names[0]
            if value.dtype not in TYPE_NAMES:
                raise self.origin.error(f"'{name}': the type {value.dtype} is not supported")
            if 0 in value.shape:
                raise self.origin.error(f"'{name}': an empty tensor is not supported")
