"""One traced call of a module: when its operator may stand in, and how."""

import functools
import inspect
from collections.abc import Sequence
from typing import Any

import torch

from landrace.runtime.assumptions import held_at, plain_attributes
from landrace.runtime.operators import KernelOperator
from landrace.runtime.plan import (
    Kernel,
    Slot,
    run_while_tracing,
    size_value,
    size_values,
    spanned_elements,
)
from landrace.runtime.trees import matches_tree, tree_value, with_classes

OTHER_ARGUMENTS = "the arguments are not those that were traced"


@run_while_tracing
def tf32_settings() -> tuple[bool, bool]:
    """Whether PyTorch now lets products, and convolutions, use TF32."""
    backends = torch.backends
    if not hasattr(backends, "fp32_precision"):
        return backends.cuda.matmul.allow_tf32, backends.cudnn.allow_tf32

    def is_tf32(*levels: Any) -> bool:
        chosen = [level.fp32_precision for level in levels if level.fp32_precision != "none"]
        return bool(chosen) and chosen[0] != "ieee"

    convolutions = is_tf32(backends.cudnn.conv, backends.cudnn, backends)
    return is_tf32(backends.cuda.matmul, backends), convolutions


def slot_of(tensor: dict[str, Any], name: str, role: str) -> Slot:
    return Slot(name, getattr(torch, tensor["dtype"]), tensor["shape"], tensor["strides"], role)


def traced_operator(
    name: str, manifest: dict[str, Any], kernels: Sequence[Kernel]
) -> KernelOperator:
    slots, constants = [], []
    viewed = {result["alias"] for result in manifest["results"]}
    for place, tensor in enumerate(manifest["tensors"]):
        label = tensor["input"] or "/".join(tensor["names"])
        role = "updated" if tensor["updated"] else "read" if tensor["input"] else "unused"
        if role == "unused" and place in viewed:
            role = "viewed"
        if tensor["kind"] != "constant":
            slots.append(slot_of(tensor, label, role))
        elif tensor["input"]:
            values = [float(each) if isinstance(each, str) else each for each in tensor["values"]]
            constants.append((slot_of(tensor, label, role), values))
    slots += [slot_of(r, r["output"], "written") for r in manifest["results"] if r["output"]]
    bounds = {key: (symbol["low"], symbol["high"]) for key, symbol in manifest["symbols"].items()}
    dim = manifest["run_time"]["size"] if manifest["run_time"] else 0
    return KernelOperator(name, slots, kernels, dim, bounds, constants)


def traced_modes(original: dict[str, Any]) -> list[tuple[list[str], bool]]:
    """The path of each submodule whose mode counts, and whether it was training."""
    modes, read = [], original.get("reads_mode")
    for path, value in original["attributes"].items():
        *parents, name = path.split(".")
        if name == "training" and (read is None or ".".join(parents) in read):
            modes.append((parents, value == "True"))
    return modes


class Trace:
    """`manifest` says how the kernels' tensors lie in the call and in the module."""

    def __init__(
        self,
        name: str,
        manifest: dict[str, Any],
        kernels: Sequence[Kernel],
        uses_tf32: bool,
        namespace: Any = None,
    ) -> None:
        self.manifest, self.namespace = manifest, namespace
        self.operator = traced_operator(name, manifest, kernels)
        tensors, precision = manifest["tensors"], manifest["precision"]
        self.tf32 = [precision["matmul_tf32"], precision["convolution_tf32"]] if uses_tf32 else []
        self.blanks = [None] * len(tensors)
        self.passed = [k for k, tensor in enumerate(tensors) if tensor["kind"] != "constant"]
        self.held = [
            (place, name.split("."))
            for place in self.passed
            if tensors[place]["kind"] != "argument"
            for name in tensors[place]["names"]
        ]
        positional = manifest["args"]["tuple"]
        self.keywords = manifest["kwargs"]["dict"]
        self.positions = manifest["parameters"][: len(positional)]
        places = [tree.get("tensor") for tree in positional]
        self.plain_start = places[0] or 0 if places else 0
        is_plain = places == list(range(self.plain_start, self.plain_start + len(places)))
        self.plain_count = len(places) if is_plain and not self.keywords else -1
        self.returns_one = manifest["returns"] == {"tensor": 0} and manifest["results"][0]["output"]
        self.returns: dict[str, Any] = {}
        self.modes = traced_modes(manifest["original"])

    def why_not_built(self, module: Any, constructor: Any = None, call: Any = None) -> str:
        """Whether the module was made as the traced one was; `call` has the constructor's."""
        try:
            self.returns = with_classes(self.manifest["returns"], self.namespace)
        except (AttributeError, ImportError) as error:
            return f"a class that the module returns cannot be found: {error}"
        if any(r["alias"] not in (None, *self.passed) for r in self.manifest["results"]):
            return "the module returns a constant tensor"
        if module is None:  # A saved program has neither arguments nor attributes.
            return ""
        # The kernels have the hook built in, and one on the whole module would run again.
        if hooked := self.manifest["original"].get("hooked"):
            return f"{hooked[0] or 'the module'} was traced with a forward hook"
        if constructor and not self.has_init_arguments(constructor, *call):
            return "the constructor's arguments are not those that were traced"
        parts = {path: type(part).__name__ for path, part in module.named_modules()}
        # ModelNew has a name of its own, and is known by its constructor.
        if not constructor and parts != (self.manifest["original"].get("classes") or parts):
            return "its classes are not those that were traced"
        found = plain_attributes(module)
        for path, text in self.manifest["original"]["attributes"].items():
            if path.split(".")[-1] != "training" and found.get(path) != text:
                return f"{path} is {found.get(path, 'something else')}, not {text} as traced"
        return ""

    def has_init_arguments(self, constructor: Any, args: Any, kwargs: Any) -> bool:
        trees = (self.manifest["original"]["init_arguments"] or {"list": []})["list"]
        signature = inspect.signature(functools.partial(constructor, None))
        given, traced = signature.bind(*args, **kwargs), signature.bind(*trees)
        given.apply_defaults()
        for name, value in given.arguments.items():
            parameter = signature.parameters[name]
            if name in traced.arguments:
                tree = traced.arguments[name]
                if parameter.kind == parameter.VAR_POSITIONAL:
                    tree = {"tuple": tree}
                if not matches_tree(tree, value, []):
                    return False
            elif parameter.default is parameter.empty:
                if value:
                    return False
            elif value is not parameter.default and repr(value) != repr(parameter.default):
                return False
        if "'opaque'" not in repr(trees):
            return True
        # A function or a module has no tree, so the original's own is the measure.
        fresh = signature.bind(*self.namespace.get_init_inputs()).arguments
        return all(
            isinstance(value, torch.Tensor) or repr(value) == repr(given.arguments[name])
            for name, value in fresh.items()
        )

    def gather(self, module: Any, args: Any, kwargs: dict[str, Any]) -> list[Any] | str:
        """The operator's arguments, or why this call is not the traced one."""
        tensors: list[Any] = list(self.blanks)
        if len(args) == self.plain_count and not kwargs:
            tensors[self.plain_start : self.plain_start + len(args)] = args
        elif not self.matches_call(args, kwargs, tensors):
            return OTHER_ARGUMENTS
        for place, path in self.held:
            earlier, tensors[place] = tensors[place], held_at(module, path)
            if earlier is not None and earlier is not tensors[place]:
                return "weights that were tied no longer are"
        if self.tf32:
            for traced, allowed in zip(self.tf32, tf32_settings(), strict=True):
                if traced and not allowed:
                    return "the kernels may use TF32, which PyTorch's settings now forbid"
        return tensors if len(tensors) == len(self.passed) else [tensors[k] for k in self.passed]

    def matches_call(self, args: Any, kwargs: dict[str, Any], tensors: list[Any]) -> bool:
        count, names = len(self.manifest["args"]["tuple"]), self.manifest["parameters"]
        named = dict(kwargs)
        for place in range(count, len(args)):
            if place >= len(names) or names[place] in named:
                return False
            named[names[place]] = args[place]
        positional = list(args[:count])
        for name in self.positions[len(positional) :]:
            if name not in named:
                return False
            positional.append(named.pop(name))
        if len(named) != len(self.keywords):
            return False
        for name, tree in self.keywords.items():
            if name not in named or not matches_tree(tree, named[name], tensors):
                return False
        return matches_tree(self.manifest["args"], tuple(positional), tensors)

    def why_not_mode(self, module: Any) -> str:
        for path, training in self.modes:
            if held_at(module, path).training != training:
                return f"the kernels were made for {'training' if training else 'eval'} mode"
        return ""

    def result(self, arguments: list[Any], outputs: list[torch.Tensor]) -> Any:
        """What the module returns, from the operator's outputs."""
        if self.returns_one:
            return outputs[0]
        results, used = [], 0
        for result in self.manifest["results"]:
            if result["output"]:
                results.append(outputs[used])
                used += 1
            else:
                results.append(self.alias(result, arguments))
        return tree_value(self.returns, results)

    def alias(self, result: dict[str, Any], arguments: list[Any]) -> torch.Tensor:
        base = arguments[self.passed.index(result["alias"])]
        whole = self.manifest["tensors"][result["alias"]]
        if (whole["shape"], whole["strides"], 0) == (
            result["shape"],
            result["strides"],
            result["offset"],
        ):
            return base
        symbols = self.operator.symbols_of(arguments)
        layout = size_values(result["shape"], symbols), size_values(result["strides"], symbols)
        memory = base.as_strided([spanned_elements(base.shape, base.stride())], [1])
        return memory[size_value(result["offset"], symbols) :].as_strided(*layout)
