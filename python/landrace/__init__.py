"""Faster kernels for a PyTorch module: `landrace.optimize(module, example_inputs)`."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from landrace.optimizing import NotFasterWarning, OptimizeError, optimize, reuse

__all__ = ["NotFasterWarning", "OptimizeError", "optimize", "reuse"]


def __getattr__(name: str) -> Any:
    # PyTorch takes seconds to import, and the `landrace` command does without it.
    if name not in __all__:
        raise AttributeError(f"module 'landrace' has no attribute '{name}'")
    from landrace import optimizing

    return getattr(optimizing, name)
