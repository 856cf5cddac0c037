"""Writes a PyTorch module as a task file, which the C++ front end lowers.

A module is exported (sources.py, exporting.py), and its graph becomes a list of steps (steps.py).
Each step is one line of `compute` (rules.py), or is decomposed into steps that are (lowering.py).
traced.py joins those lines with the call's signature, its inputs' domains and its dynamic sizes.
"""

from landrace.tracing.errors import TraceError
from landrace.tracing.live import trace_live

__all__ = ["TraceError", "trace_live"]
