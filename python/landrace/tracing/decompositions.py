"""Decompositions that PyTorch lacks, or that it writes with operators which have no rule."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import torch
from torch.utils._pytree import tree_map_only

Decomposition = Callable[..., Any]
# By the operator's name. One raises NotImplementedError for arguments that it does not cover.
DECOMPOSITIONS: dict[str, Decomposition] = {}


def _exact(name: str) -> Callable[[Decomposition], Decomposition]:
    return lambda function: DECOMPOSITIONS.setdefault(name, function)


def _real(name: str) -> Callable[[Decomposition], Decomposition]:
    """Its tensors are at least f32, so that only its result is rounded."""

    def widened(x: Any) -> Any:
        return x.to(torch.promote_types(x.dtype, torch.float32))

    def call(function: Decomposition, *args: Any, **kwargs: Any) -> Any:
        return function(*tree_map_only(torch.Tensor, widened, args), **kwargs)

    return lambda function: _exact(name)(functools.partial(call, function))


_TOO_LARGE_TO_SQUARE = 2.0**30  # From here on, 1 is nothing beside the square.


@_real("asinh")
def _asinh(x: Any) -> Any:
    a = x.abs()
    near = (a + a * a / (1 + (1 + a * a).sqrt())).log1p()
    size = torch.where(a < _TOO_LARGE_TO_SQUARE, near, a.log() + math.log(2))
    return torch.where(x < 0, -size, size)


@_real("acosh")
def _acosh(x: Any) -> Any:
    near = (x - 1 + (x - 1).sqrt() * (x + 1).sqrt()).log1p()
    return torch.where(x < _TOO_LARGE_TO_SQUARE, near, x.log() + math.log(2))


@_real("atanh")
def _atanh(x: Any) -> Any:
    return 0.5 * (x.log1p() - (-x).log1p())


@_real("hypot")
def _hypot(a: Any, b: Any) -> Any:
    large, small = torch.maximum(a.abs(), b.abs()), torch.minimum(a.abs(), b.abs())
    ratio = torch.where(small == large, 1.0, small / large)
    return torch.where(a.isinf() | b.isinf(), math.inf, large * (1 + ratio * ratio).sqrt())


@_real("signbit")
def _signbit(x: Any) -> Any:
    return (x < 0) | (x.reciprocal() < 0)


@_real("isclose")
def _isclose(
    a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Any:
    gap = (a - b).abs()
    close = (a == b) | (gap.isfinite() & (gap <= atol + rtol * b.abs()))
    return close | (a.isnan() & b.isnan()) if equal_nan else close


@_real("cdist")
@_real("_cdist_forward")
def _cdist(a: Any, b: Any, p: float = 2, compute_mode: Any = None) -> Any:
    return torch.linalg.vector_norm(a.unsqueeze(-2) - b.unsqueeze(-3), p, -1)


@_real("_trilinear")
def _trilinear(*args: Any) -> Any:
    """Three factors, the new axes of each, and the axes to sum over."""
    factors = (
        functools.reduce(torch.unsqueeze, sorted(axes), factor)
        for factor, axes in zip(args[:3], args[3:6], strict=True)
    )
    return functools.reduce(torch.mul, factors).sum(args[6])


@_exact("addbmm")
def _addbmm(x: Any, a: Any, b: Any, *, beta: float = 1, alpha: float = 1) -> Any:
    return torch.addmm(x, a.transpose(0, 1).flatten(1), b.flatten(0, 1), beta=beta, alpha=alpha)


@_exact("conv_tbc")
def _conv_tbc(x: Any, weight: Any, bias: Any, pad: int = 0) -> Any:
    """Its axes are time, batch and channel. PyTorch computes it by matrix products."""
    padded, length = torch.nn.functional.pad(x, (0, 0, 0, 0, pad, pad)), weight.shape[0]
    windows = padded.unfold(0, length, 1).transpose(2, 3).flatten(2)
    return windows @ weight.flatten(0, 1) + bias


def _put_in_steps(flat: Any, source: Any, start: int, step: int) -> Any:
    end = start + (source.shape[-1] - 1) * step + 1
    return flat.slice_scatter(source, flat.dim() - 1, start, end, step)


@_exact("diagonal_scatter")
def _diagonal_scatter(x: Any, source: Any, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Any:
    matrices = x.movedim((dim1, dim2), (-2, -1))
    columns = matrices.shape[-1]
    start = offset if offset >= 0 else -offset * columns
    flat = _put_in_steps(matrices.flatten(-2), source, start, columns + 1)
    return flat.reshape(matrices.shape).movedim((-2, -1), (dim1, dim2))


@_exact("as_strided_scatter")
def _as_strided_scatter(x: Any, source: Any, size: Any, stride: Any, offset: Any = None) -> Any:
    """As fill_diagonal_ uses it."""
    order = sorted(range(x.dim()), key=lambda axis: -x.stride(axis))
    memory = x.permute(order)
    if len(size) != 1 or not stride[0] or not memory.is_contiguous() or x.storage_offset():
        raise NotImplementedError
    flat = _put_in_steps(memory.flatten(), source, offset or 0, stride[0])
    return flat.reshape(memory.shape).permute([order.index(axis) for axis in range(x.dim())])
