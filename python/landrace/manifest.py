"""The JSON that travels with a traced task: how its kernels stand in for a module's call.

Kernels see only memory. Each task input is the memory of one `Tensor`, from its data_ptr(), and
each task output is the memory of torch.empty_strided(result.shape, result.strides).
"""

from __future__ import annotations

import dataclasses
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from landrace.runtime.assumptions import plain_attributes as plain_attributes

FORMAT = 1

# A number, or a product of a number and symbols: "s0", "4096*s0*s1".
Size = int | str

# Nested Python values. Each node is one of:
#   {"tensor": i}       in a call, Manifest.tensors[i]; in what it returns, Manifest.results[i]
#   {"constant": v}     None, a bool, an int, a finite float or a str; the kernels assume it
#   {"float": "inf"}    or "-inf" or "nan"
#   {"dtype": "float16"}
#   {"opaque": "Name"}  an init argument that has no such form
#   {"tuple": [...]}, {"list": [...]}, {"dict": {key: ...}}
# A named tuple or another subclass adds "class": "module:qualified.name". It is made by
# cls(*items) or cls(**items).
Tree = dict[str, Any]


@dataclass
class Tensor:
    """An argument, or a tensor that the module holds."""

    # An attribute is a plain tensor on a module. A constant is one that `forward` makes from
    # literals or finds in a global.
    kind: Literal["argument", "parameter", "buffer", "attribute", "constant"]
    # Dotted paths from the module; several if weights are tied. An argument's are for messages.
    names: list[str]
    dtype: str  # As torch names it: "bfloat16".
    shape: list[Size]
    strides: list[Size]  # In elements. That of an axis of size 1 means nothing.
    input: str | None = None  # The task's name for it. None if the kernels do not take it.
    updated: bool = False  # Changed in place.
    # Meaningful values lie in [low, high], or equal `special`. None: any signed value will do.
    range: list[float] | None = None
    special: float | None = None
    values: list[Any] | None = None  # A constant's, row-major; "inf", "-inf" and "nan" are strings.


@dataclass
class Result:
    """A tensor that the call returns. The same one may stand at several places in the tree."""

    dtype: str
    shape: list[Size]
    strides: list[Size]
    output: str | None = None  # The task output that fills it, densely.
    # Or else it is tensors[alias], after any update, seen through `shape` and `strides` from
    # `offset` elements past its start. With equal shape and strides it is that very tensor.
    alias: int | None = None
    offset: Size = 0


@dataclass
class Symbol:
    """A dynamic size. At least one argument has an axis whose size is the symbol alone."""

    low: int
    high: int | None  # Inclusive, as PyTorch's guards have it. The task's interval holds too.
    example: int


@dataclass
class RunTimeDim:
    name: str  # The task's dim.
    size: Size  # Its value in a call: "s0", or "4*s0" where a batch was folded into it.


@dataclass
class Precision:
    """PyTorch's settings when the module was traced."""

    matmul_tf32: bool = False
    convolution_tf32: bool = True


@dataclass
class Original:
    """How to make the module from `Module.program`; landrace.original does it."""

    # "source" is a file in KernelBench's convention, with any --set written into it. "exported"
    # is a .pt2 file.
    kind: Literal["source", "exported"]
    file: str  # Its name, for messages.
    folder: str = ""  # Where a source file was, for the neighbours that it imports.
    eval: bool = False  # Call .eval() after making it.
    # plain_attributes() of the module as it was traced, its mode among them. Empty for a .pt2
    # file, unless that was made from a live module.
    attributes: dict[str, str] = field(default_factory=dict)
    classes: dict[str, str] = field(default_factory=dict)  # Each submodule's, by its path.
    # The submodules whose `training` the call reads; "" is the module. None if that is not known.
    reads_mode: list[str] | None = None
    init_arguments: Tree | None = None  # A list: what get_init_inputs() gave.
    has_weights: bool = True  # False if a .pt2 file's large weights were each cut to one element.
    hooked: list[str] = field(default_factory=list)  # The submodules that have forward hooks.


@dataclass
class Manifest:
    original: Original
    precision: Precision
    args: Tree  # A tuple.
    kwargs: Tree  # A dict.
    returns: Tree
    tensors: list[Tensor]  # Those with an `input` are in the order of the task's inputs.
    results: list[Result]  # Those with an `output` are in the order of the task's outputs.
    # The names of forward's positional parameters, so that a call by keyword can be matched.
    parameters: list[str] = field(default_factory=list)
    symbols: dict[str, Symbol] = field(default_factory=dict)
    run_time: RunTimeDim | None = None
    torch_version: str = ""

    def to_json(self) -> str:
        fields = dataclasses.asdict(self)
        if not self.original.hooked:  # Workers of earlier releases refuse a field that is new.
            del fields["original"]["hooked"]
        return json.dumps({"format": FORMAT, **fields}, allow_nan=False)

    @staticmethod
    def from_json(text: str) -> Manifest:
        fields = json.loads(text)
        if (found := fields.pop("format", None)) != FORMAT:
            raise ValueError(f"the manifest has format {found}; this landrace reads {FORMAT}")
        run_time = fields["run_time"]
        return Manifest(
            **{
                **fields,
                "original": Original(**fields["original"]),
                "precision": Precision(**fields["precision"]),
                "tensors": [Tensor(**each) for each in fields["tensors"]],
                "results": [Result(**each) for each in fields["results"]],
                "symbols": {name: Symbol(**each) for name, each in fields["symbols"].items()},
                "run_time": RunTimeDim(**run_time) if run_time else None,
            }
        )

    def symbols_near(self, dim: int | None = None) -> dict[str, int]:
        """The symbols of a call whose run-time dim is `dim`, or the next that a call can have."""
        values = {name: symbol.example for name, symbol in self.symbols.items()}
        if dim is None or self.run_time is None:
            return values
        last = str(self.run_time.size).split("*")[-1]
        if dim % evaluate(self.run_time.size, {**values, last: 1}):
            values = {name: symbol.low for name, symbol in self.symbols.items()}
        step = evaluate(self.run_time.size, {**values, last: 1})
        return {**values, last: max(-(-dim // step), self.symbols[last].low)}


def evaluate(size: Size, symbols: Mapping[str, int]) -> int:
    if isinstance(size, int):
        return size
    return math.prod(int(part) if part.isdigit() else symbols[part] for part in size.split("*"))


def hooked_parts(module: Any) -> list[str]:
    parts = module.named_modules()
    return [path for path, part in parts if part._forward_hooks or part._forward_pre_hooks]


def class_names(module: Any) -> dict[str, str]:
    return {path: type(part).__name__ for path, part in module.named_modules()}
