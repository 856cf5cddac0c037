"""Random inputs for a task file, and the comparison of two results."""

import re
from pathlib import Path
from typing import Any

import torch
import yaml
from torch import Tensor

Inputs = dict[str, Tensor | float]

DTYPES = {
    "f64": torch.float64,
    "f32": torch.float32,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "i32": torch.int32,
    "i64": torch.int64,
    "bool": torch.bool,
}
# Relative L2 error, and each element's error over its size plus its chunk's RMS. They are twice
# landrace's bounds against fp64, as here both sides round. A row's RMS would not do: a ReLU leaves
# rows with one tiny value, where any rounding looks large.
BOUNDS = {
    torch.float64: (2e-12, 2e-11),
    torch.float32: (2e-5, 2e-4),
    torch.float16: (3e-3, 2e-2),
    torch.bfloat16: (2e-2, 1e-1),
}
RARE_SHARE = 1 / 16  # Of a mask that is set, and of labels that are the special value.
CHUNK_ELEMENTS = 1 << 26


class Mismatch(Exception):
    pass


def _evaluate(expression: object, dims: dict[str, int]) -> Any:
    return eval(str(expression), {"__builtins__": {}}, dims)


def parse_type(text: str, dims: dict[str, int]) -> tuple[torch.dtype, list[int]]:
    """Reads a type such as "f32[rows, 2 * cols]"."""
    match = re.fullmatch(r"(\w+)(\[.*\])?", text)
    if match is None:
        raise ValueError(f"not a tensor type: {text}")
    return DTYPES[match[1]], _evaluate(match[2] or "[]", dims)


def _random_tensor(form: dict[str, Any], dims: dict[str, int], device: str) -> Tensor:
    dtype, shape = parse_type(form["type"], dims)
    if dtype == torch.bool:
        return torch.rand(shape, device=device) < RARE_SHARE
    tensor = torch.empty(shape, dtype=dtype, device=device)
    if "range" in form:
        low, high = (_evaluate(end, dims) for end in form["range"])
        tensor.uniform_(low, high) if dtype.is_floating_point else tensor.random_(low, high + 1)
    else:
        tensor.normal_()
    if "special" in form:
        tensor.masked_fill_(torch.rand(shape, device=device) < RARE_SHARE, form["special"])
    return tensor


def make_inputs(task_file: Path, device: str, dims: dict[str, int] | None = None) -> Inputs:
    """The task's inputs in order, the same at every call. `dims` overrides the file's."""
    task = yaml.safe_load(task_file.read_text())
    dims = task["dims"] | (dims or {})
    torch.manual_seed(0)
    inputs: Inputs = {}
    for name, form in task["inputs"].items():
        form = {"type": form} if isinstance(form, str) else form
        inputs[name] = (
            float(form["value"]) if "value" in form else _random_tensor(form, dims, device)
        )
    return inputs


def compare(name: str, actual: Tensor, expected: Tensor) -> float:
    """Returns the relative L2 error, or raises Mismatch. NaN and infinity never pass."""
    if actual.dtype != expected.dtype or actual.squeeze().shape != expected.squeeze().shape:
        raise Mismatch(
            f"{name} is {actual.dtype}{list(actual.shape)}, "
            f"and PyTorch's is {expected.dtype}{list(expected.shape)}"
        )
    if not expected.dtype.is_floating_point:
        if wrong := int((actual.flatten() != expected.flatten()).sum()):
            raise Mismatch(f"{wrong} elements of {name} differ from PyTorch's")
        return 0.0

    l2_bound, element_bound = BOUNDS[expected.dtype]
    chunks = (tensor.flatten().split(CHUNK_ELEMENTS) for tensor in (actual, expected))
    error_squares = squares = 0.0
    for ours, theirs in zip(*chunks, strict=True):
        wanted = theirs.double()
        error = (ours.double() - wanted).abs()
        scale = wanted.abs() + wanted.square().mean().sqrt()
        if not bool(((error <= element_bound * scale) & error.isfinite()).all()):
            worst = float((error / scale).max())
            raise Mismatch(f"an element of {name} is off by {worst:.2g}, over {element_bound}")
        error_squares += float(error.square().sum())
        squares += float(wanted.square().sum())
    l2_error = float((error_squares / squares) ** 0.5) if squares else 0.0
    if l2_error > l2_bound:
        raise Mismatch(f"{name} has a relative L2 error of {l2_error:.2g}, over {l2_bound}")
    return l2_error
