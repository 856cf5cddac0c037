"""Whether a kernel's result agrees with PyTorch's. docs/python.md gives the rule."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch

CHUNK_ELEMENTS = 1 << 25
SHORTEST_ROW = 8
WIDENING = 4
WIDEST = 0.25
SMALLEST_MASK = 1e4
BITS_BY_SIZE = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


@dataclass(frozen=True)
class Errors:
    """Also bounds. `element` is over the expected value's size plus the RMS of its row."""

    l2: float
    element: float

    def within(self, bounds: "Errors") -> bool:
        return self.l2 <= bounds.l2 and self.element <= bounds.element

    def widened_for(self, plain: "Errors") -> "Errors":
        """These bounds, or a few times the errors that PyTorch itself makes."""
        l2, element = (min(WIDENING * error, WIDEST) for error in (plain.l2, plain.element))
        return Errors(max(self.l2, l2), max(self.element, element))


def class_bounds(dtype: torch.dtype, tf32: bool) -> Errors:
    if not dtype.is_floating_point:
        return Errors(0, 0)
    if dtype == torch.bfloat16:
        return Errors(1e-2, 5e-2)
    if dtype == torch.float16 or tf32:
        return Errors(1.5e-3, 1e-2)
    return Errors(1e-5, 1e-4) if dtype == torch.float32 else Errors(1e-12, 1e-11)


def _pieces(*tensors: torch.Tensor) -> Iterator[tuple[torch.Tensor, ...]]:
    """Views of the same elements of each, of whole rows unless a row is too long."""
    first = tensors[0]
    if first.numel() <= CHUNK_ELEMENTS:
        yield tensors
    elif first.shape[0] == 1:
        yield from _pieces(*(tensor[0] for tensor in tensors))
    else:
        step = max(1, CHUNK_ELEMENTS // (first.numel() // first.shape[0]))
        for part in zip(*(tensor.split(step) for tensor in tensors), strict=True):
            yield from _pieces(*part)


def _distance(got: torch.Tensor, expected: torch.Tensor) -> torch.Tensor:
    """Infinite where the two differ in being NaN or infinite."""
    if not got.is_floating_point():
        return (got != expected).double()
    rounded = expected.to(got.dtype)
    same = (got == rounded) & ~rounded.isfinite() | got.isnan() & rounded.isnan()
    distance = (got.double() - expected.double()).abs().nan_to_num(math.inf, math.inf)
    facts = torch.finfo(got.dtype)
    negligible = facts.tiny * facts.eps if got.dtype == torch.float16 else facts.tiny
    return distance.masked_fill(same | (distance <= negligible), 0)


def rms_of(tensor: torch.Tensor) -> float:
    """Of the finite elements that are no mask, with the others as 0."""
    sizes = (piece.double().nan_to_num(0, 0, 0).abs() for (piece,) in _pieces(tensor))
    squares = (size.masked_fill(size >= SMALLEST_MASK, 0).square().sum() for size in sizes)
    return math.sqrt(float(sum(squares)) / tensor.numel())


def errors_of(got: torch.Tensor, expected: torch.Tensor, least_rms: float = 0) -> Errors:
    """`least_rms` stands in for the RMS of any row that has less."""
    if torch.equal(got, expected) or got.numel() == 0:
        return Errors(0, 0)
    if not got.is_floating_point():
        return Errors(math.inf, math.inf)
    squared_error = squared_size = worst = 0.0
    for own, wanted in _pieces(got, expected):
        distance, size = _distance(own, wanted), wanted.double().nan_to_num(0, 0, 0).abs()
        # A mask's -1e9 would make the errors of all the other elements look small.
        if (largest := float(size.max())) >= SMALLEST_MASK:
            masked = (size >= 0.999 * largest) & (own == wanted.to(own.dtype))
            distance, size = distance.masked_fill(masked, 0), size.masked_fill(masked, 0)
        squares = size.square()
        by_row = size.dim() > 0 and size.shape[-1] >= SHORTEST_ROW
        rms = (squares.mean(-1, keepdim=True) if by_row else squares.mean()).sqrt()
        rms = rms.clamp(min=least_rms)
        worst = max(worst, float((distance / (size + rms)).nan_to_num(0, math.inf).max()))
        squared_error += float(distance.square().sum())
        squared_size += float(squares.sum())
    if squared_error == 0:
        return Errors(0, worst)
    return Errors(math.sqrt(squared_error / squared_size) if squared_size else math.inf, worst)


def within_type(truth: torch.Tensor, plain: torch.Tensor) -> torch.Tensor:
    """Takes plain's element for one that its type cannot hold, such as a mask of finfo.min."""
    if not plain.is_floating_point():
        return truth
    most = torch.finfo(plain.dtype).max
    if truth.min() >= -most and truth.max() <= most:
        return truth
    return plain.where((truth.abs() > most) & truth.isfinite() & plain.isfinite(), truth)


def checksum(tensor: torch.Tensor) -> int:
    bits = tensor.detach().view(BITS_BY_SIZE.get(tensor.itemsize, tensor.dtype))
    return hash(tuple(piece.sum().item() for (piece,) in _pieces(bits)))


def take_nearer(got: Any, expected: Any, truth: Any, other: Any) -> None:
    """Moves each element of `expected` towards `got`, as far from `truth` as `other` lies."""
    for own, wanted, true, rival in _pieces(got, expected, truth, other):
        choices = [rival.to(wanted.dtype)]
        if own.is_floating_point():
            reach = (choices[0] - true).abs().nan_to_num(0, 0)
            choices.append(own.to(wanted.dtype).clamp(true - reach, true + reach))
        for choice in choices:
            wanted.copy_(choice.where(_distance(own, choice) < _distance(own, wanted), wanted))


def difference_text(got: torch.Tensor, expected: torch.Tensor, bounds: Errors) -> str:
    worst: tuple[float, Any, Any] = (-1, 0, 0)
    count = 0
    for own, wanted in _pieces(got, expected):
        distance = _distance(own, wanted).flatten()
        at, count = int(distance.argmax()), count + int(distance.count_nonzero())
        if float(distance[at]) > worst[0]:
            worst = float(distance[at]), own.flatten()[at].item(), wanted.flatten()[at].item()
    example = f"{worst[1]:.7g} where PyTorch has {worst[2]:.7g}"
    if not got.is_floating_point():
        return f"differs in {count} of {got.numel()} elements, such as {example}"
    errors = errors_of(got, expected)
    return (
        f"has a relative L2 error of {errors.l2:.2g} (bound {bounds.l2:.2g}) and a worst element "
        f"of {errors.element:.2g} (bound {bounds.element:.2g}), such as {example}"
    )
