"""A problem's original and its export, as the processes that run PyTorch load them."""

import base64
import functools
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from landrace.contest import import_export
from landrace.manifest import Manifest
from landrace.original import init_arguments, run_source, settings


def read_traced(traced: Path) -> tuple[Manifest, bytes]:
    fields = json.loads(traced.read_text())
    manifest = Manifest.from_json(fields["readings"][0]["manifest"])
    return manifest, base64.b64decode(fields["program"])


@dataclass(frozen=True)
class Problem:
    manifest: Manifest
    file: Any  # As a Python module.

    def build(self, kind: Any, device: str) -> Any:
        """`kind` is the file's `Model`, or an export's `ModelNew`."""
        with settings(self.manifest.precision), torch.device(device):
            return kind(*init_arguments(self.file)).train(not self.manifest.original.eval)

    def pair(self, export: Any, device: str) -> tuple[Any, Any]:
        """The original and the exported module, with equal parameters."""
        original = self.build(self.file.Model, device)
        exported = self.build(export.ModelNew, device)
        exported.load_state_dict(original.state_dict())
        return original, exported


# Compiled code belongs to one reading of a file, so these two keep their last.
@functools.lru_cache(maxsize=1)
def load_problem(traced: Path) -> Problem:
    manifest, program = read_traced(traced)
    with settings(manifest.precision):
        file = run_source(program.decode(), manifest.original.file, manifest.original.folder)
    return Problem(manifest, file)


@functools.lru_cache(maxsize=1)
def load_export(folder: Path) -> Any:
    return import_export(folder / "exported.py")
