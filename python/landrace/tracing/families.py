"""What the passes over a list of steps need to know about ATen's operators, by name."""

from __future__ import annotations

import torch

from landrace.tracing.steps import Step


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# The same elements in the same row-major order.
RESHAPES = words(
    "view reshape _unsafe_view _reshape_alias view_as reshape_as flatten unflatten squeeze "
    "unsqueeze ravel view_copy squeeze_copy unsqueeze_copy"
)
COPIES = words(
    "alias alias_copy clone contiguous copy_strided detach detach_ detach_copy lift_fresh "
    "lift_fresh_copy"
)
CASTS = words("to _to_copy type_as convert_element_type")
EXPANSIONS = words("expand expand_as expand_copy broadcast_to")
PERMUTATIONS = words("permute permute_copy transpose t numpy_T mT")
SPLITS = words("split split_with_sizes unsafe_split chunk unsafe_chunk unbind")
# Each element of the first operand is in the result.
WHOLE_VIEWS = RESHAPES | COPIES | EXPANSIONS | PERMUTATIONS | {"flip", "roll", "repeat"}
PART_VIEWS = SPLITS | words("slice select narrow")
FILLS = words(
    "full full_like new_full scalar_tensor fill zero zeros zeros_like new_zeros empty empty_like "
    "new_empty empty_strided new_empty_strided empty_permuted ones ones_like new_ones"
)
DROPOUTS = words("dropout feature_dropout alpha_dropout feature_alpha_dropout")

COMPARISONS = words("lt le gt ge eq ne")
# A small change of an operand can move the result far.
STEPS = COMPARISONS | words(
    "floor ceil trunc round frac sign floor_divide remainder fmod threshold hardshrink"
)
ACTIVATIONS = words(
    "relu relu6 leaky_relu elu celu selu gelu sigmoid log_sigmoid silu mish softplus hardtanh "
    "hardsigmoid hardswish hardshrink softshrink threshold dropout"
)


def is_pointwise(step: Step) -> bool:
    """Its operands broadcast to its result, element by element."""
    others = ACTIVATIONS | CASTS | COPIES | EXPANSIONS | words("copy rsub where masked_fill")
    return (
        step.name in others
        or (step.name in FILLS and step.name.endswith("_like"))
        or torch.Tag.pointwise in step.op.tags
    )


def permutation_of(step: Step) -> list[int]:
    rank = step.out.rank
    order = list(range(rank))
    if step["dims"] is not None:
        return [axis % rank for axis in step["dims"]]
    if step.name in ("t", "numpy_T") or rank < 2:
        return order[::-1]
    a, b = (-2, -1) if step.name == "mT" else (step["dim0"], step["dim1"])
    order[a], order[b] = order[b], order[a]
    return order
