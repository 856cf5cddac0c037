"""Traces a .py or a .pt2 file."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from landrace.manifest import Precision
from landrace.original import settings
from landrace.tracing.errors import explain
from landrace.tracing.exporting import read_exported
from landrace.tracing.sources import SourceFile
from landrace.tracing.traced import trace


def trace_file(
    file: str,
    sizes: Mapping[str, int] | None = None,
    evaluating: bool = False,
    tf32: bool = False,
    tune_at: Sequence[int] = (),
) -> dict[str, Any]:
    """The fields of a .traced file: an `error` if this one gives no task."""
    source = SourceFile(file, sizes or {}, evaluating)
    exported = file.endswith(".pt2")
    try:
        with settings(Precision(matmul_tf32=tf32)):
            fields = trace(read_exported(file, evaluating) if exported else source.read(), tune_at)
    except BaseException as error:  # A file may call sys.exit().
        fields = {"error": str(explain(error, file if exported else source.path))}
    return {**fields, "dims": source.dims}
