"""A module whose forward runs the kernels where they apply, and otherwise the original's."""

import copy
import warnings
from collections.abc import Sequence
from typing import Any, ClassVar

import torch

from landrace.runtime.assumptions import Fingerprint
from landrace.runtime.operators import is_observed, needs_gradients
from landrace.runtime.originals import SavedProgram
from landrace.runtime.plan import run_while_tracing
from landrace.runtime.traces import Trace

FALLBACKS_TOLD: set[str] = set()


class FallbackWarning(UserWarning):
    """A call went to the original module."""


@run_while_tracing
def tell_fallback(name: str, reason: str, unless_told: bool) -> None:
    if not (unless_told and name in FALLBACKS_TOLD):
        FALLBACKS_TOLD.add(name)
        message = f"landrace: {name} falls back to the original module, as {reason}"
        warnings.warn(message, FallbackWarning, stacklevel=2)


class KernelModule(torch.nn.Module):
    """Goes before the original's class among the bases."""

    landrace_traces: ClassVar[Sequence[Trace]] = ()
    landrace_objections: Sequence[str] = ()  # For each trace, once the constructor has returned.

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        bases = type(self).__mro__
        self.landrace_inspect(bases[bases.index(KernelModule) + 1].__init__, (args, kwargs))  # type: ignore[misc]

    def landrace_inspect(self, constructor: Any = None, call: Any = None) -> None:
        saved = isinstance(self, SavedProgram)
        objections = [
            t.why_not_built(None if saved else self, constructor, call)
            for t in self.landrace_traces
        ]
        prints = (
            []
            if saved
            else [Fingerprint(*each) for each in self.named_modules(remove_duplicate=False)]
        )
        self.landrace_prints, self.landrace_objections = prints, objections
        self.landrace_has_modes, self.landrace_told = not saved, False

    def landrace_why_not(self, compiling: bool) -> str:
        for fingerprint in self.landrace_prints:
            if not fingerprint.fits(self, compiling):
                return "an attribute, a submodule or a hook has changed"
        hooks = torch.nn.modules.module
        if hooks._global_forward_hooks or hooks._global_forward_pre_hooks:
            return "there is a hook on all modules"
        if torch.is_autocast_enabled(self.landrace_traces[0].operator.device_type):
            return "autocast is on"
        return ""

    def landrace_try(self, trace: Trace, args: Any, kwargs: Any, observed: bool) -> tuple[str, Any]:
        """Why the trace's kernels did not run, or else their result."""
        if self.landrace_has_modes and (why_not := trace.why_not_mode(self)):
            return why_not, None
        arguments = trace.gather(self, args, kwargs)
        if isinstance(arguments, str):
            return arguments, None
        if needs_gradients(arguments):
            return "gradients are needed (see torch.no_grad)", None
        if not observed:
            outputs = trace.operator.run(arguments)
            return (
                (outputs, None)
                if isinstance(outputs, str)
                else ("", trace.result(arguments, outputs))
            )
        if why_not := trace.operator.why_not(arguments) or trace.operator.why_not_dispatch(
            arguments
        ):
            return why_not, None
        return "", trace.result(arguments, trace.operator.dispatch(arguments))

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        if not self.landrace_objections:
            return super().forward(*args, **kwargs)
        observed = is_observed()
        compiling = observed and torch.compiler.is_dynamo_compiling()
        reason = self.landrace_why_not(compiling)
        if not reason:
            for place, trace in enumerate(self.landrace_traces):
                why_not, result = self.landrace_objections[place], None
                if not why_not:
                    why_not, result = self.landrace_try(trace, args, kwargs, observed)
                if not why_not:
                    return result
                # Of several traces, one that has this call's shapes has the more telling reason.
                reason = why_not if not reason or "shape" in reason else reason
        if compiling:
            tell_fallback(type(self).__name__, reason, True)
        elif not self.landrace_told:
            tell_fallback(type(self).__name__, reason, False)
            self.landrace_told = True
        return super().forward(*args, **kwargs)


def with_kernels(module: Any, traces: Sequence[Trace]) -> Any:
    """A module like this one, and with the same parameters, buffers and submodules."""
    if "forward" in vars(module):
        raise ValueError("the module's forward was replaced on the instance; give it a class")
    bases = (type(module),) if isinstance(module, KernelModule) else (KernelModule, type(module))
    faster: Any = object.__new__(type(type(module).__name__, bases, {"landrace_traces": traces}))
    for name, value in vars(module).items():
        vars(faster)[name] = copy.copy(value) if name.endswith("_hooks") else value
    vars(faster).pop("_compiled_call_impl", None)
    faster.landrace_inspect()
    return faster
