"""Matches and builds the nested values that a traced module takes and returns."""

import functools
import importlib
import math
from collections.abc import Sequence
from typing import Any

import torch

# {"tensor": i}, {"constant": v}, {"float": "inf"}, {"dtype": name}, {"opaque": type's name},
# {"tuple": [...]}, {"list": [...]} or {"dict": {...}}; the last three may have a "class".
ValueTree = dict[str, Any]


def leaf_value(tree: ValueTree) -> Any:
    if "float" in tree:
        return float(tree["float"])
    return getattr(torch, tree["dtype"]) if "dtype" in tree else tree["constant"]


def is_same_constant(value: Any, wanted: Any) -> bool:
    if isinstance(wanted, float):
        return isinstance(value, float) and (
            value == wanted or (math.isnan(wanted) and value != value)
        )
    return type(value) is type(wanted) and bool(value == wanted)


def matches_tree(tree: ValueTree, value: Any, tensors: list[Any]) -> bool:
    """Puts the tensors that it meets in their places."""
    if "tensor" in tree:
        earlier, tensors[tree["tensor"]] = tensors[tree["tensor"]], value
        return earlier is None or earlier is value
    if "dict" in tree:
        wanted = tree["dict"]
        if not isinstance(value, dict) or list(value) != list(wanted):
            return False
        return all(matches_tree(wanted[key], value[key], tensors) for key in wanted)
    if "tuple" in tree or "list" in tree:
        items, kind = (tree["tuple"], tuple) if "tuple" in tree else (tree["list"], list)
        if not isinstance(value, kind) or len(value) != len(items):
            return False
        return all(matches_tree(item, value[k], tensors) for k, item in enumerate(items))
    if "opaque" in tree:
        return bool(type(value).__name__ == tree["opaque"])
    return is_same_constant(value, leaf_value(tree))


def with_classes(tree: ValueTree, namespace: Any) -> ValueTree:
    """Replaces each class's name by the class, from the original's file or from its own module."""
    tree = dict(tree)
    if "class" in tree:
        module, _, path = tree["class"].partition(":")
        own = hasattr(namespace, path.split(".")[0])
        home = namespace if own else importlib.import_module(module)
        tree["class"] = functools.reduce(getattr, path.split("."), home)
    if "dict" in tree:
        tree["dict"] = {key: with_classes(item, namespace) for key, item in tree["dict"].items()}
    for kind in tree.keys() & {"tuple", "list"}:
        tree[kind] = [with_classes(item, namespace) for item in tree[kind]]
    return tree


def tree_value(tree: ValueTree, tensors: Sequence[Any]) -> Any:
    if "tensor" in tree:
        return tensors[tree["tensor"]]
    if "dict" in tree:
        fields = {key: tree_value(item, tensors) for key, item in tree["dict"].items()}
        return tree["class"](**fields) if "class" in tree else fields
    if "list" in tree:
        return [tree_value(item, tensors) for item in tree["list"]]
    if "tuple" not in tree:
        return leaf_value(tree)
    items = tuple([tree_value(item, tensors) for item in tree["tuple"]])
    if "class" not in tree:
        return items
    return tree["class"](*items) if hasattr(tree["class"], "_fields") else tree["class"](items)
