"""Refuses products that PyTorch would refuse to run, but that export's fake tensors let pass."""

from __future__ import annotations

from landrace.tracing.rules import ranked
from landrace.tracing.steps import Step

_CONVOLUTIONS = set(ranked("conv#d conv_transpose#d convolution _convolution").split())
_PRODUCTS = {"matmul", "mm", "bmm", "addmm", "baddbmm", "linear", *_CONVOLUTIONS}


def _refuse(step: Step, cause: str) -> None:
    raise step.origin.error(f"{step.label}: PyTorch cannot run this, as {cause}")


def check_product(step: Step) -> None:
    if step.name not in _PRODUCTS:
        return
    factors = step.operands[-2:] if "add" in step.name else step.operands[:2]
    if factors[0].dtype != factors[1].dtype:
        _refuse(step, f"it multiplies {factors[0].dtype} by {factors[1].dtype}")
    if "transpose" in step.name or step["transposed"]:
        axes = step["weight"].rank - 2
        names = "output_padding", "stride", "dilation"
        per_axis = ((list(step[name]) * axes)[:axes] for name in names)
        if any(extra >= max(steps) for extra, *steps in zip(*per_axis, strict=True)):
            _refuse(step, "output_padding must be less than the stride or the dilation")
