"""Finds the `landrace` program, and is the command of that name that pip installs."""

import importlib.util
import os
import shutil
import signal
import sys
from pathlib import Path


def program_path() -> Path:
    """The one in LANDRACE_BIN, or else the package's own, or else the one on PATH."""
    if folder := os.environ.get("LANDRACE_BIN"):
        return Path(folder, "landrace").absolute()
    own = Path(__file__).parent / "native/bin/landrace"
    found = own if own.exists() else shutil.which("landrace")
    if found is None:
        raise FileNotFoundError(
            "the landrace program was not found; put it on PATH, or its folder in LANDRACE_BIN"
        )
    return Path(found)


def main() -> None:
    program = Path(__file__).parent / "native/bin/landrace"
    # The environment that landrace was installed into need not be the active one.
    if importlib.util.find_spec("torch"):
        os.environ.setdefault("LANDRACE_PYTHON", sys.executable)
    # Python ignores these two, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(program, [str(program), *sys.argv[1:]])
