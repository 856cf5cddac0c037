"""A task file's kernels as a plain function."""

from collections.abc import Sequence
from typing import Any

import torch

from landrace.runtime.operators import KernelOperator, is_observed, needs_gradients


def call_kernels(operators: Sequence[KernelOperator], arguments: Sequence[Any]) -> Any:
    """Returns the output, a tuple of several, or None. There is no original to fall back on."""
    if needs_gradients(arguments):
        raise RuntimeError("the kernels have no gradient; call them under torch.no_grad()")
    if not is_observed():
        for each in operators:
            outputs = each.run(arguments)
            if not isinstance(outputs, str):
                return outputs[0] if len(outputs) == 1 else tuple(outputs) or None
    reasons = []
    for each in operators:
        reasons.append(each.why_not(arguments, any_strides=True))
        if not reasons[-1]:
            return each.overload(*arguments)
    if torch.compiler.is_compiling():
        raise ValueError(reasons[0])
    given = [list(tensor.shape) for tensor in arguments if isinstance(tensor, torch.Tensor)]
    searched = [
        f"{[list(each.arguments[place].shape) for place in each.tensors]}"
        + (f" with {each.dim} in {each.intervals}" if each.dim else "")
        for each in operators
    ]
    causes = "; ".join(dict.fromkeys(reasons))
    raise ValueError(f"{causes}. The shapes are {given}; searched were {' and '.join(searched)}")
