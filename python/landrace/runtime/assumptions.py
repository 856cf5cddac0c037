"""What kernels have built in of a module, beside its tensors: its code and its settings."""

import copy
import dis
import enum
import functools
import hashlib
import inspect
import operator
import re
import sys
import types
from collections.abc import Iterator, Sequence
from typing import Any

import torch

MODULE_FIELDS = {*vars(torch.nn.Module()), "_compiled_call_impl"}
LITERAL_TYPES = (bool, int, float, str, type(None), torch.dtype)
SETTING_TYPES = (*LITERAL_TYPES, types.FunctionType, types.BuiltinFunctionType)
LONGEST_SETTING = 80


def consists_of(value: Any, kinds: tuple[Any, ...]) -> bool:
    """Whether it is of one of these types, or holds only such values in tuples, lists and dicts."""
    if type(value) in (tuple, list, dict):
        items = value.items() if type(value) is dict else value
        return all(consists_of(item, kinds) for item in items)
    return type(value) in kinds


def short_digest(text: str | bytes) -> str:
    data = text.encode(errors="replace") if isinstance(text, str) else text
    return hashlib.sha256(data).hexdigest()[:12]


def nested_code(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from nested_code(constant)


@functools.cache
def code_facts(code: types.CodeType, file: str) -> tuple[str, set[str], list[str]]:
    """Its digest, all the names that it uses, and those that are globals.

    The digest is of the source if there is any, as that is the same under every Python. `file`
    keeps equal code from two files apart.
    """
    parts = list(nested_code(code))
    steps = [step for part in parts for step in dis.get_instructions(part)]
    try:
        lines = [line.rstrip() for line in inspect.getsourcelines(code)[0]]
        text = "\n".join(line for line in lines if line.strip()[:1] not in ("", "#"))
    except (OSError, SyntaxError):
        text = repr([(x.opname, x.arg if inspect.iscode(x.argval) else x.argval) for x in steps])
    # A string may be a name for getattr.
    names = {x for part in parts for x in (*part.co_names, *part.co_consts) if isinstance(x, str)}
    loaded = {step.argval for step in steps if step.opname == "LOAD_GLOBAL"}
    return short_digest(text), names, sorted(loaded)


def class_members(kind: type) -> dict[str, list[Any]]:
    """Each name's definitions, the one that counts first, without those of Module or the export."""
    members: dict[str, list[Any]] = {}
    for base in kind.__mro__:
        if base not in torch.nn.Module.__mro__:
            for name, value in vars(base).items():
                if name != "forward" or not hasattr(base, "landrace_traces"):
                    members.setdefault(name, []).append(value)
    return members


class Assumptions:
    """Those about one module, without its submodules.

    They are its plain attributes, and whatever its forward reaches by name: methods, functions,
    globals, and the fields of objects such as a configuration. `texts` describes each in a way
    that holds across processes. `paths` has those that are attributes, which a call can read again.
    """

    def __init__(self, part: Any) -> None:
        members = class_members(type(part))
        self.home = str(getattr(members.get("forward", [None])[0], "__module__", "")).split(".")[0]
        own = {name: value for name, value in vars(part).items() if name not in MODULE_FIELDS}
        for held in (part._parameters, part._buffers, part._modules):
            own |= {name: None for name, value in held.items() if value is None}
        own = {name: value for name, value in own.items() if not name.startswith("landrace_")}
        members |= {name: [value] for name, value in own.items()}
        plain = {name for name, value in own.items() if consists_of(value, SETTING_TYPES)}
        self.names, known = {"forward", "__call__"}, 0
        while known < len(self.names):  # A function may use a name that was passed over.
            known = len(self.names)
            self.texts: dict[str, str] = {}
            self.paths: list[str] = []
            self.seen: set[int] = set()
            self.add_members("", members, self.names | plain, "")

    def is_foreign(self, module_name: Any) -> bool:
        """A library's function is known by its name, so that the library can be updated."""
        package = str(module_name).split(".")[0]
        file = getattr(sys.modules.get(module_name), "__file__", None) or ""
        if package == "torch" or package in sys.stdlib_module_names:
            return True
        return package != self.home and ("site-packages" in file or "dist-packages" in file)

    def add_members(
        self, key: str, members: dict[str, list[Any]], wanted: set[str], path: str | None
    ) -> None:
        for name in sorted(members.keys() & wanted):
            if name == "__call__" or not name.startswith("__"):
                first, *inherited = members[name]
                self.add(key + name, first, None if path is None else path + name)
                for depth, value in enumerate(inherited):
                    self.add(f"{key}{name}{':super' * (depth + 1)}", value)

    def add(self, key: str, value: Any, path: str | None = None) -> None:
        if isinstance(value, (staticmethod, classmethod, types.MethodType)):
            value = value.__func__
        if path and (consists_of(value, SETTING_TYPES) or isinstance(value, (enum.Enum, float))):
            self.paths.append(path)
        text = self.text_of(value)
        self.texts[key] = text if len(text) <= LONGEST_SETTING else f"data {short_digest(text)}"
        if not consists_of(value, LITERAL_TYPES) and id(value) not in self.seen:
            self.seen.add(id(value))
            self.add_parts(f"{key}:", value, path and f"{path}.")

    def text_of(self, value: Any) -> str:
        if type(value) is str and re.fullmatch(r"cpu|cuda(:\d+)?", value):
            return "a device"  # The machine that traced it may have had no GPU.
        if consists_of(value, LITERAL_TYPES) or isinstance(value, (enum.Enum, range, slice)):
            return repr(value)
        if isinstance(value, (torch.Tensor, torch.nn.Module)):
            return "a tensor" if isinstance(value, torch.Tensor) else "a module"
        if isinstance(value, (tuple, list, dict, set, frozenset)):
            return f"{len(value)} items"
        if isinstance(value, types.FunctionType):
            code = getattr(inspect.unwrap(value), "__code__", value.__code__)
            digest, names, _ = code_facts(code, code.co_filename)
            self.names |= names
            return value.__name__ + ("" if self.is_foreign(value.__module__) else f" {digest}")
        if isinstance(value, (type, types.BuiltinFunctionType, torch._ops.OpOverloadPacket)):
            return str(value.__name__)
        if hasattr(type(value), "tobytes"):  # NumPy's.
            return repr(value.item()) if value.ndim == 0 else short_digest(value.tobytes())
        return f"a {type(value).__name__}"

    def add_parts(self, key: str, value: Any, path: str | None) -> None:
        parts: dict[Any, Any] = {}
        if isinstance(value, (torch.Tensor, torch.nn.Module, enum.Enum)):
            return
        if isinstance(value, (tuple, list, dict, set, frozenset)):
            items = value.items() if isinstance(value, dict) else value
            is_set = isinstance(value, (set, frozenset))
            parts = dict(enumerate(sorted(items, key=repr) if is_set else list(items)))
        elif isinstance(value, functools.partial):
            parts = {"func": value.func, **dict(enumerate(value.args)), **value.keywords}
        elif isinstance(value, property):
            parts = {"get": value.fget}
        elif isinstance(value, types.FunctionType):
            parts = {} if self.is_foreign(value.__module__) else function_values(value)
        elif isinstance(value, types.ModuleType):
            if not self.is_foreign(value.__name__):
                self.add_members(key, {k: [x] for k, x in vars(value).items()}, self.names, None)
        else:
            kind = value if isinstance(value, type) else type(value)
            is_known = self.is_foreign(kind.__module__) or issubclass(kind, torch.nn.Module)
            members = {} if is_known else class_members(kind)
            if kind is not value:
                members |= {k: [x] for k, x in getattr(value, "__dict__", {}).items()}
            self.add_members(key, members, self.names, path)
        for name, each in parts.items():
            self.add(f"{key}{name}", each)


def function_values(function: Any) -> dict[str, Any]:
    """Its defaults, closure and globals. A dict among the globals is taken for a cache."""
    function = inspect.unwrap(function)
    if not isinstance(function, types.FunctionType):
        return {}
    code, scope = function.__code__, function.__globals__
    values = {name: scope[name] for name in code_facts(code, code.co_filename)[2] if name in scope}
    values = {name: value for name, value in values.items() if not isinstance(value, dict)}
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        if cell != types.CellType():
            values[name] = cell.cell_contents
    if function.__defaults__ or function.__kwdefaults__:
        values["defaults"] = function.__defaults__, function.__kwdefaults__
    return values


def plain_attributes(module: Any) -> dict[str, str]:
    """The assumptions about a module and its submodules, and their modes.

    As in {"training": "True", "norm.eps": "1e-05", "config:scale": "2.0"}.
    """
    return {
        f"{path}.{name}".lstrip("."): text
        for path, part in module.named_modules()
        for name, text in {"training": repr(part.training), **Assumptions(part).texts}.items()
    }


def held_at(holder: Any, path: Sequence[str]) -> Any:
    """A submodule, a tensor or a field, or None. Module.__getattr__ takes several times as long."""
    for name in path:
        if isinstance(holder, torch.nn.Module):
            if name in holder._parameters:
                holder = holder._parameters[name]
            elif name in holder._modules:
                holder = holder._modules[name]
            else:
                holder = (
                    holder._buffers[name]
                    if name in holder._buffers
                    else getattr(holder, name, None)
                )
        elif isinstance(holder, (list, tuple)):
            holder = holder[int(name)] if int(name) < len(holder) else None
        else:
            holder = getattr(holder, name, None)
    return holder


class Fingerprint:
    """Tells at each call whether a submodule is still as it was."""

    def __init__(self, path: str, part: Any) -> None:
        self.path = path.split(".") if path else []
        self.kind, self.children = type(part), len(part._modules)
        paths = Assumptions(part).paths
        values = {name: operator.attrgetter(name)(part) for name in paths}
        methods = [name for name in paths if isinstance(values[name], types.MethodType)]
        # The whole module's forward may be wrapped, as it still calls the kernels' own.
        self.methods = [name for name in methods if self.path or name != "forward"]
        settings = {name: copy.deepcopy(x) for name, x in values.items() if name not in methods}
        self.settings = [
            (name.split("."), value)
            for name, value in settings.items()
            if consists_of(value, SETTING_TYPES)
        ]
        watched = [*settings, *(f"{name}.__func__" for name in self.methods)]
        self.read = operator.attrgetter(*watched) if watched else None
        self.values = copy.deepcopy(self.read(part)) if self.read else None

    def fits(self, module: Any, compiling: bool) -> bool:
        part = held_at(module, self.path) if self.path else module
        if self.path and (
            type(part) is not self.kind or part._forward_hooks or part._forward_pre_hooks
        ):
            return False
        if len(part._modules) != self.children:
            return False
        if compiling:
            return self.fits_traceably(part)
        try:
            return self.read is None or bool(self.read(part) == self.values)
        except (AttributeError, RuntimeError, ValueError):  # It is gone, or has become an array.
            return False

    def fits_traceably(self, part: Any) -> bool:
        """torch.compile turns this into guards."""
        for path, wanted in self.settings:
            value = held_at(part, path)
            if isinstance(value, torch.Tensor) or value != wanted:
                return False
        return not any([name in part.__dict__ for name in self.methods])  # noqa: C419
