"""Takes changes in place out of an exported graph, and finds the results that alias its inputs."""

from __future__ import annotations

from typing import Any

import torch
from torch._guards import detect_fake_mode
from torch.utils._pytree import tree_leaves, tree_map_only

from landrace.tracing.errors import origin_in

# Their schemas do not say that they update running statistics.
_KEEPING_STATISTICS = ("batch_norm", "native_batch_norm", "cudnn_batch_norm", "instance_norm")


def _is_impure(node: Any) -> bool:
    if isinstance(node.target, torch._ops.HigherOrderOperator):
        return bool(node.target.name().startswith("wrap"))
    if not isinstance(node.target, torch._ops.OpOverload):
        return False
    if node.target._opname in _KEEPING_STATISTICS:
        return bool(node.args[5] and node.args[3] is not None)
    return bool(node.target._schema.is_mutable and node.target._opname != "detach_")


def _refuse_autocast_elsewhere(node: Any, file: str) -> None:
    """Such a region casts nothing here, but would where the module runs."""
    if "wrap_with_autocast" not in str(node.target) or not node.args[2]:
        return
    tensors = [x for x in tree_leaves(node.meta.get("val")) if isinstance(x, torch.Tensor)]
    if any(x.device.type != node.args[0] for x in tensors):
        raise origin_in(node.meta.get("stack_trace"), file).error(
            "torch.autocast: a region for another device is not supported; write the casts out"
        )


def without_mutation(exported: Any, file: str) -> Any:
    """The same program, in which each change in place is a further output."""
    for node in exported.graph.nodes:
        _refuse_autocast_elsewhere(node, file)
    impure = [node.target for node in exported.graph.nodes if _is_impure(node)]
    # Left whole, this one would pass for pure.
    hiding = {torch.ops.aten.instance_norm.default}.intersection(impure)
    table = {op: torch.export.default_decompositions()[op] for op in hiding}
    return exported.run_decompositions(table) if impure else exported


def _may_alias_input(node: Any) -> bool:
    while isinstance(node, torch.fx.Node) and node.op == "call_function" and node.args:
        schema = getattr(node.target, "_schema", None)
        if schema is not None and not (schema.returns and schema.returns[0].alias_info):
            return False
        node = node.args[0]
    return isinstance(node, torch.fx.Node)


def aliases_of(exported: Any) -> dict[int, tuple[str, Any]]:
    """By position among the graph's outputs: the placeholder, and the offset from its start."""
    if not any(map(_may_alias_input, exported.graph.output_node().args[0])):
        return {}
    nodes = [node for node in exported.graph.nodes if node.op == "placeholder"]
    given = [node.meta.get("val") for node in nodes]
    with detect_fake_mode(given), torch.no_grad():
        inputs = tree_map_only(
            torch.Tensor, lambda x: x.new_empty_strided(x.shape, x.stride()), given
        )
        owners = {
            x.untyped_storage()._cdata: node.name
            for node, x in zip(nodes, inputs, strict=True)
            if isinstance(x, torch.Tensor)
        }
        outputs = exported.graph_module(*inputs)
    return {
        position: (owners[x.untyped_storage()._cdata], x.storage_offset())
        for position, x in enumerate(outputs)
        if isinstance(x, torch.Tensor) and x.untyped_storage()._cdata in owners
    }
