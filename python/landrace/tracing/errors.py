"""Ties operators and failures to the user's own source lines."""

from __future__ import annotations

import os
import re
import sysconfig
import traceback
from collections.abc import Sequence
from dataclasses import dataclass

import torch

_MACHINERY = tuple(os.path.dirname(file) + os.sep for file in (torch.__file__, __file__))
_FRAME = re.compile(r'File "(.*)", line (\d+), in .*(?:\n +(?!File ")(.*))?')


class TraceError(ValueError):
    """The module cannot become a task. The message says where and why."""


class Untraceable(Exception):
    """Stops a call that is being exported. `explain` adds the place."""


class NotDynamic(Exception):
    """The module's dynamic sizes do not make a run-time dim."""


@dataclass(frozen=True)
class Origin:
    file: str
    line: int = 0
    code: str = ""

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file

    def error(self, cause: str) -> TraceError:
        return TraceError(f"{self}: {cause}" + (f"\n    {self.code}" if self.code else ""))


def _is_users(file: str) -> bool:
    standard = file.startswith(sysconfig.get_path("stdlib")) and "-packages" not in file
    theirs = file.startswith((*_MACHINERY, "<")) or "-packages/torch/" in file
    return not (standard or theirs or file.endswith("landrace/original.py"))


def _innermost(frames: Sequence[Origin], file: str) -> Origin:
    own = [frame for frame in frames if frame.file == file]
    frames = own or [frame for frame in frames if _is_users(frame.file)]
    return frames[-1] if frames else Origin(file)


def origin_in(stack_trace: str | None, file: str) -> Origin:
    """The innermost line of `file` in a node's stack, or else of any code but PyTorch's."""
    frames = _FRAME.findall(stack_trace or "")
    return _innermost([Origin(at, int(line), code.strip()) for at, line, code in frames], file)


def explain(error: BaseException, file: str) -> TraceError:
    """What the user's code, or PyTorch on its behalf, raised."""
    if isinstance(error, TraceError):
        return error
    if isinstance(error, SyntaxError):
        origin = Origin(error.filename or file, error.lineno or 0, (error.text or "").strip())
        return origin.error(f"SyntaxError: {error.msg}")
    stack = traceback.extract_tb(error.__traceback__)
    frames = [Origin(frame.filename, frame.lineno or 0, frame.line or "") for frame in stack]
    if isinstance(error, Untraceable):
        cause = str(error)
    elif "DataDependent" in type(error).__name__ or "data-dependent" in str(error):
        cause = (
            "data-dependent control flow: Python reads a tensor's value here (aten.item), which "
            "a fixed graph cannot follow; torch.where can choose between results"
        )
    else:
        cause = f"{type(error).__name__}: " + str(error).strip().split("\n\n")[0][:1000]
    return _innermost(frames, file).error(cause)
