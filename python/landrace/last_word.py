"""Compares an exported module with its original, on signed inputs and random parameters."""

import copy
import math
from collections.abc import Mapping
from typing import Any

import torch
from torch.utils._pytree import keystr, tree_flatten_with_path

from landrace import agreement
from landrace.manifest import Manifest
from landrace.original import build_tree, find_tensor, random_tensor, randomise_parameters

NUDGED_RUNS = 4
# By a few roundings of the type that a kernel computes in.
NUDGES = {torch.float64: 2**-49, torch.float32: 2**-20, torch.float16: 2**-11}
BF16_NUDGE = 2**-8


class Disagreement(Exception):
    """The exported module is wrong."""


def _copy_memory(tensor: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    """With the same strides, also where they leave gaps or overlap."""
    span = 1 + sum((n - 1) * step for n, step in zip(tensor.shape, tensor.stride(), strict=True))
    memory = tensor.as_strided([span], [1]).to(dtype, copy=True)
    return memory.as_strided(tensor.shape, tensor.stride())


class Trial:
    """One call's tensors, arguments and parameters alike, on which any of the modules can run."""

    def __init__(
        self, manifest: Manifest, original: Any, symbols: Mapping[str, int], device: Any, seed: int
    ) -> None:
        self._manifest = manifest
        self._generator = torch.Generator(device).manual_seed(seed)
        randomise_parameters(original, manifest, seed + 1)
        self._tensors = {
            place: random_tensor(tensor, symbols, device, self._generator)
            if tensor.kind == "argument"
            else find_tensor(original, tensor.names[0]).detach().clone()
            for place, tensor in enumerate(manifest.tensors)
            if tensor.kind != "constant"
        }

    def make_positive(self) -> None:
        for place, tensor in self._tensors.items():
            if tensor.is_floating_point() and not self._manifest.tensors[place].range:
                tensor.as_strided(
                    [tensor.untyped_storage().nbytes() // tensor.itemsize], [1]
                ).abs_()

    def _nudged(self, tensor: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
        nudged, size = _copy_memory(tensor, dtype), NUDGES.get(tensor.dtype, BF16_NUDGE)
        memory = nudged.as_strided([nudged.untyped_storage().nbytes() // nudged.itemsize], [1])
        memory *= torch.empty_like(memory).uniform_(1 - size, 1 + size, generator=self._generator)
        return nudged

    def load(self, module: Any, wide: bool = False, nudge: bool = False) -> dict[int, torch.Tensor]:
        """Gives the module these parameters. Returns its tensors and arguments, by place."""
        loaded = {}
        for place, tensor in self._tensors.items():
            facts, floating = self._manifest.tensors[place], tensor.is_floating_point()
            dtype = torch.float64 if wide and floating else tensor.dtype
            if nudge and floating:
                tensor = self._nudged(tensor, dtype)
            if facts.kind == "argument":
                is_shared = not facts.updated and dtype == tensor.dtype
                loaded[place] = tensor if is_shared else _copy_memory(tensor, dtype)
                continue
            for name in facts.names:
                loaded[place] = find_tensor(module, name).detach().copy_(tensor)
        return loaded

    def restore(self, loaded: Mapping[int, torch.Tensor]) -> None:
        for place, tensor in loaded.items():
            if self._manifest.tensors[place].updated:
                tensor.copy_(self._tensors[place])

    def call(self, loaded: Mapping[int, torch.Tensor]) -> tuple[Any, Any]:
        return build_tree(self._manifest.args, loaded), build_tree(self._manifest.kwargs, loaded)

    def run(self, module: Any, wide: bool = False, nudge: bool = False) -> dict[str, Any]:
        """All that the call returns or may change, by name."""
        loaded = self.load(module, wide, nudge)
        args, kwargs = self.call(loaded)
        leaves, _ = tree_flatten_with_path(module(*args, **kwargs))
        results = {f"the output{keystr(path)}": leaf for path, leaf in leaves}
        for place, tensor in loaded.items():
            facts = self._manifest.tensors[place]
            if facts.updated or facts.kind == "buffer":
                results[facts.names[0]] = tensor if facts.kind == "argument" else tensor.clone()
        return results


def _in_float64(original: Any) -> Any:
    wide = copy.deepcopy(original).double()
    for part in wide.modules():
        for name, value in list(vars(part).items()):
            if isinstance(value, torch.Tensor) and value.is_floating_point():
                setattr(part, name, value.double())
    if isinstance(wide, torch.fx.GraphModule):  # It asserts the types that it was saved with.
        for node in list(wide.graph.nodes):
            if "_assert_tensor_metadata" in str(node.target):
                wide.graph.erase_node(node)
        wide.recompile()
    return wide


def _check_forms(got: dict[str, Any], expected: dict[str, Any]) -> None:
    def form(value: Any) -> str:
        if not isinstance(value, torch.Tensor):
            return repr(value)
        return f"{value.dtype}{list(value.shape)} on {value.device}"

    if list(got) != list(expected):
        raise Disagreement(f"it gives {list(got)}, and the original {list(expected)}")
    for name in got:
        if form(got[name]) != form(expected[name]):
            raise Disagreement(f"{name} is {form(got[name])}, not {form(expected[name])}")


def _settle(
    trial: Trial,
    original: Any,
    got: dict[str, Any],
    plain: dict[str, Any],
    bounds: dict[str, agreement.Errors],
) -> None:
    """For results that are too far from the original's, which has rounding errors of its own."""
    try:
        judge, wide = _in_float64(original), True
        truth = trial.run(judge, wide)
        bounds = {
            n: b.widened_for(agreement.errors_of(plain[n], truth[n]))
            if got[n].is_floating_point()
            else b
            for n, b in bounds.items()
        }
    except (RuntimeError, AssertionError):  # No memory for it, or the module fixes its own types.
        judge, wide, truth = original, False, plain
        bounds = {name: each.widened_for(each) for name, each in bounds.items()}
    expected = dict(truth)

    def unsettled() -> list[str]:
        return [n for n in bounds if not agreement.errors_of(got[n], expected[n]).within(bounds[n])]

    # Roundings decide a near tie, the edge of a step, and a sum that nearly cancels.
    for attempt in range(1 + NUDGED_RUNS):
        if not (names := unsettled()):
            return
        other = plain if attempt == 0 else trial.run(judge, wide, nudge=True)
        for name in names:
            if expected[name] is truth[name]:
                expected[name] = truth[name].clone(memory_format=torch.contiguous_format)
            agreement.take_nearer(got[name], expected[name], truth[name], other[name])
    for name in unsettled():
        raise Disagreement(
            f"{name} {agreement.difference_text(got[name], truth[name], bounds[name])}"
        )


def _compare(trial: Trial, original: Any, exported: Any, tf32: bool) -> bool:
    """Returns whether any result of the original's was NaN."""
    # The original goes first, so that a kernel which writes to its inputs cannot change the truth.
    plain = trial.run(original)
    got = trial.run(exported)
    _check_forms(got, plain)
    tensors = [name for name, value in got.items() if isinstance(value, torch.Tensor)]
    bounds = {name: agreement.class_bounds(got[name].dtype, tf32) for name in tensors}
    far = {n: b for n, b in bounds.items() if not agreement.errors_of(got[n], plain[n]).within(b)}
    has_nan = any(plain[n].numel() and math.isnan(plain[n].max()) for n in tensors)
    if far:
        _settle(trial, original, got, plain, far)
    return has_nan


def check_module(
    manifest: Manifest,
    original: Any,
    exported: Any,
    symbols: Mapping[str, int],
    device: Any,
    seed: int,
    tf32: bool,
) -> None:
    """Raises Disagreement. It overwrites the parameters and buffers of both modules."""
    trial = Trial(manifest, original, symbols, device, seed)
    inputs = "signed"
    try:
        with torch.no_grad():
            # A logarithm or a root makes NaN of signed inputs, and NaN would hide a fault.
            if _compare(trial, original, exported, tf32):
                inputs = "positive"
                trial.make_positive()
                _compare(trial, original, exported, tf32)
    except Disagreement as error:
        sizes = f" with sizes {list(symbols.values())}" if symbols else ""
        raise Disagreement(f"on {inputs} inputs{sizes}, {error}") from None
