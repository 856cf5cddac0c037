"""Compares an exported module with its original, on signed inputs and random parameters."""

import copy
import math
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch.utils._pytree import keystr, tree_flatten_with_path

from landrace import agreement
from landrace.manifest import Manifest
from landrace.original import build_tree, find_tensor, random_tensor, randomise_parameters
from landrace.runtime.assumptions import plain_attributes

NUDGED_RUNS = 4
# By a few roundings of the type that a kernel computes in.
NUDGES = {torch.float64: 2**-49, torch.float32: 2**-20, torch.float16: 2**-11}
BF16_NUDGE = 2**-8
TF32_NUDGE = 2**-10


class Disagreement(Exception):
    """The exported module is wrong."""


class CannotCompare(Exception):
    """There is no verdict, or no time. The message is for the run's report."""


def _whole_memory(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.as_strided([tensor.untyped_storage().nbytes() // tensor.itemsize], [1], 0)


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

    def change(self, operation: Callable[[torch.Tensor], object]) -> None:
        """Applies it to each floating tensor that has no range of its own."""
        for place, tensor in self._tensors.items():
            if tensor.is_floating_point() and not self._manifest.tensors[place].range:
                operation(_whole_memory(tensor))

    def _nudged(self, tensor: torch.Tensor, dtype: torch.dtype, least: float) -> torch.Tensor:
        nudged, size = _copy_memory(tensor, dtype), max(least, NUDGES.get(tensor.dtype, BF16_NUDGE))
        memory = _whole_memory(nudged)
        memory *= torch.empty_like(memory).uniform_(1 - size, 1 + size, generator=self._generator)
        return nudged

    def load(
        self, module: Any, wide: bool = False, nudge: float | None = None
    ) -> dict[int, torch.Tensor]:
        """Gives the module these parameters. Returns its tensors and arguments, by place.

        A nudge moves each float by up to that share, or by a few roundings if those are more.
        """
        loaded = {}
        for place, tensor in self._tensors.items():
            facts, floating = self._manifest.tensors[place], tensor.is_floating_point()
            dtype = torch.float64 if wide and floating else tensor.dtype
            if nudge is not None and floating:
                tensor = self._nudged(tensor, dtype, nudge)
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

    def run(self, module: Any, wide: bool = False, nudge: float | None = None) -> dict[str, Any]:
        """All that the call returns or is meant to change, by name."""
        return self._results(module, self.load(module, wide, nudge))

    def run_watched(self, module: Any, who: str) -> dict[str, Any]:
        """The same, but it is a Disagreement if the call changes any other tensor."""
        loaded = self.load(module)
        kept = [place for place in loaded if not self._manifest.tensors[place].updated]
        before = [agreement.checksum(loaded[place]) for place in kept]
        results = self._results(module, loaded)
        for place, checksum in zip(kept, before, strict=True):
            if agreement.checksum(self._afterwards(module, loaded, place)) != checksum:
                name = self._manifest.tensors[place].names[0]
                raise Disagreement(f"{who} changes {name}, which the trace does not")
        return results

    def _afterwards(self, module: Any, loaded: Mapping[int, torch.Tensor], place: int) -> Any:
        """A module may have replaced a tensor of its own."""
        facts = self._manifest.tensors[place]
        return loaded[place] if facts.kind == "argument" else find_tensor(module, facts.names[0])

    def _results(self, module: Any, loaded: Mapping[int, torch.Tensor]) -> dict[str, Any]:
        args, kwargs = self.call(loaded)
        leaves, _ = tree_flatten_with_path(module(*args, **kwargs))
        results = {f"the output{keystr(path)}": leaf for path, leaf in leaves}
        for place in loaded:
            facts, tensor = self._manifest.tensors[place], self._afterwards(module, loaded, place)
            if facts.updated:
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


def _differs_as_tf32_may(got: Any, truth: Any, rounded: Any) -> bool:
    """A row that a ReLU leaves nearly empty is no fair scale, if rounding as TF32 does shows so."""
    bounds = agreement.class_bounds(got.dtype, tf32=True)
    unfair = agreement.errors_of(rounded, truth).element > bounds.element
    return unfair and agreement.errors_of(got, truth, agreement.rms_of(truth)).within(bounds)


def _settle(
    trial: Trial,
    original: Any,
    got: dict[str, Any],
    plain: dict[str, Any],
    bounds: dict[str, agreement.Errors],
    tf32: bool,
) -> None:
    """For results that are too far from the original's, which has rounding errors of its own."""
    try:
        judge, wide = _in_float64(original), True
        truth = trial.run(judge, wide)
        truth = {name: agreement.within_type(truth[name], plain[name]) for name in bounds}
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
        other = plain if attempt == 0 else trial.run(judge, wide, nudge=0)
        for name in names:
            if expected[name] is truth[name]:
                expected[name] = truth[name].clone(memory_format=torch.contiguous_format)
            rival = agreement.within_type(other[name], plain[name])
            agreement.take_nearer(got[name], expected[name], truth[name], rival)
    for name in unsettled():
        if tf32 and got[name].is_floating_point():
            nudged = (trial.run(judge, wide, TF32_NUDGE)[name] for _ in range(NUDGED_RUNS))
            if any(_differs_as_tf32_may(got[name], truth[name], each) for each in nudged):
                continue
        raise Disagreement(
            f"{name} {agreement.difference_text(got[name], truth[name], bounds[name])}"
        )


def _run_exported(trial: Trial, exported: Any) -> dict[str, Any]:
    try:
        return trial.run_watched(exported, "the exported module")
    except (Disagreement, MemoryError, Warning):
        raise
    except Exception as error:
        if "out of memory" in str(error) or "can't allocate" in str(error):
            raise
        cause = str(error).strip().partition("\n")[0]
        raise Disagreement(f"the exported module raises {type(error).__name__}: {cause}") from None


def _compare(trial: Trial, original: Any, exported: Any, tf32: bool) -> tuple[bool, set[str]]:
    """Returns whether any result of the original's has NaN, and those with nothing finite."""
    plain = trial.run_watched(original, "the original")
    got = _run_exported(trial, exported)
    _check_forms(got, plain)
    tensors = [n for n, value in got.items() if isinstance(value, torch.Tensor) and value.numel()]
    bounds = {name: agreement.class_bounds(got[name].dtype, tf32) for name in tensors}
    far = {n: b for n, b in bounds.items() if not agreement.errors_of(got[n], plain[n]).within(b)}
    tops = {n: float(plain[n].max()) for n in tensors if plain[n].is_floating_point()}
    blank = {n for n, top in tops.items() if not (math.isfinite(top) or plain[n].isfinite().any())}
    if far:
        _settle(trial, original, got, plain, far, tf32)
    return any(map(math.isnan, tops.values())), blank


def _compare_until_telling(trial: Trial, original: Any, exported: Any, tf32: bool) -> None:
    """A logarithm or a root makes NaN of signed inputs, and NaN or infinity would hide a fault."""
    inputs = "signed"
    try:
        has_nan, blank = _compare(trial, original, exported, tf32)
        if has_nan or blank:
            inputs = "positive"
            trial.change(torch.Tensor.abs_)
            blank &= _compare(trial, original, exported, tf32)[1]
        if blank:
            inputs = "small positive"
            trial.change(torch.Tensor.frac_)
            blank &= _compare(trial, original, exported, tf32)[1]
    except Disagreement as error:
        raise Disagreement(f"on {inputs} inputs, {error}") from None
    if blank:
        raise CannotCompare(f"{min(blank)} has no finite element on any of the inputs tried")


def _check_repeatable(trial: Trial, original: Any, tf32: bool) -> None:
    first, second = trial.run(original), trial.run(original)
    for name, value in first.items():
        if isinstance(value, torch.Tensor) and not (
            value.shape == second[name].shape
            and agreement.errors_of(second[name], value).within(
                agreement.class_bounds(value.dtype, tf32)
            )
        ):
            raise Disagreement(f"{name} depends on the calls before, of which kernels keep nothing")


def check_module(
    manifest: Manifest,
    original: Any,
    exported: Any,
    symbols: Mapping[str, int],
    device: Any,
    seed: int,
    tf32: bool,
) -> None:
    """Raises Disagreement or CannotCompare. It overwrites both modules' parameters and buffers."""
    sizes = f"with sizes {list(symbols.values())} " if symbols else ""
    # Kernels repeat a first call. If that leaves something behind, such as a cache, it must make
    # no difference to the next.
    for again in (False, True):
        before = plain_attributes(original)
        try:
            with torch.no_grad():
                trial = Trial(manifest, original, symbols, device, seed + (again << 16))
                if again:
                    _check_repeatable(trial, original, tf32)
                _compare_until_telling(trial, original, exported, tf32)
        except Disagreement as error:
            raise Disagreement(f"{'at a second call ' * again}{sizes}{error}") from None
        changed = plain_attributes(original).items() - before.items()
        if not changed:
            return
    raise Disagreement(f"each call of the original changes {min(changed)[0]}, and kernels do not")
