"""Takes changes in place out of an exported graph, and finds the results that alias its inputs."""

from __future__ import annotations

import copy
from typing import Any

import torch
from torch._guards import detect_fake_mode
from torch.utils._pytree import tree_leaves, tree_map_only

from landrace.tracing import families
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
        inside = node.graph.owning_module.get_submodule(node.args[4].target).graph.nodes
        stacks = (each.meta.get("stack_trace") for each in inside if each.op == "call_function")
        raise origin_in(next(stacks, None), file).error(
            "torch.autocast: a region for another device is not supported; write the casts out"
        )


def _hides_effects(node: Any) -> bool:
    """Left whole, it would pass for pure, or its result for a new tensor."""
    if node.target is torch.ops.aten.einsum.default:
        return len(node.args[1]) == 1
    return node.target is torch.ops.aten.instance_norm.default and _is_impure(node)


def _restore_aliases(graph: Any) -> None:
    """Dropout that is off returns its very input, and PyTorch would trace it as a copy."""
    for node in graph.nodes:
        is_dropout = getattr(node.target, "_opname", "") in families.DROPOUTS
        if is_dropout and node.target.namespace == "aten" and not all(node.args[1:]):
            node.target, node.args = torch.ops.aten.alias.default, node.args[:1]


def _with_buffers_apart(exported: Any) -> Any:
    """A submodule with two names has its buffers twice, and PyTorch cannot then update them."""
    unused = {node.name for node in exported.graph.find_nodes(op="placeholder") if not node.users}
    apart = copy.copy(exported)
    apart._state_dict = dict(exported.state_dict)
    for placeholder, name in exported.graph_signature.inputs_to_buffers.items():
        if placeholder in unused and name in apart.state_dict:
            apart.state_dict[name] = torch.empty_like(apart.state_dict[name])
    return apart


def without_mutation(exported: Any, file: str) -> Any:
    """The same program, in which each change in place is a further output."""
    for node in exported.graph.nodes:
        _refuse_autocast_elsewhere(node, file)
    if not any(map(_is_impure, exported.graph.nodes)):
        return exported
    _restore_aliases(exported.graph)
    exported.graph_module.recompile()
    hiding = {node.target for node in exported.graph.nodes if _hides_effects(node)}
    table = {op: torch.export.default_decompositions()[op] for op in hiding}
    pure = _with_buffers_apart(exported).run_decompositions(table)
    pure._state_dict = {**pure.state_dict, **exported.state_dict}
    return pure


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
