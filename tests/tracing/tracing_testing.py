"""Traces small modules in this process, and runs their tasks through the interpreter."""

import os
from pathlib import Path

import torch
import yaml

import interpreted
from landrace.manifest import Manifest, Original
from landrace.original import current_precision
from landrace.tracing.exporting import export
from landrace.tracing.traced import Subject, trace

PROGRAMS = Path(os.environ.get("LANDRACE_BIN", "build/bin")).absolute()
INTERPRETER = PROGRAMS / "interpret_task"


class Calling(torch.nn.Module):
    def __init__(self, function, **held):
        super().__init__()
        self.function = function
        for name, value in held.items():
            setattr(self, name, value)

    def forward(self, *args, **kwargs):
        return self.function(*args, **kwargs)


class Traced:
    def __init__(self, module, *args, dynamic=None, decomposed=False, **kwargs):
        """`dynamic` has torch.export's dynamic shapes of a function's arguments."""
        self.module = module if isinstance(module, torch.nn.Module) else Calling(module)
        self.call = args, kwargs
        exported, observed = export(self.module, args, kwargs, dynamic and (tuple(dynamic),))
        if decomposed:
            exported = exported.run_decompositions()
        original = Original("exported", "model")
        precision = current_precision()
        fields = trace(
            Subject("model", "model", exported, self.call, original, b"", precision, observed)
        )
        self.remark, self.reading = fields["remark"], fields["readings"][0]
        self.manifest = Manifest.from_json(self.reading["manifest"])
        self.task = self.reading["task"]

    def entry(self, section):
        return yaml.safe_load(self.task.replace("'", '"').split("compute:")[0]).get(section)

    def results(self):
        tensors = interpreted.given_tensors(self.manifest, self.module, self.call)
        symbols = self.manifest.symbols_near()
        return interpreted.interpret(INTERPRETER, self.task, self.manifest, tensors, symbols)[0]

    def error(self, *args, wide=True):
        """Against PyTorch, on these arguments or else the example's."""
        call, symbols = (args, {}) if args else self.call, {}
        tensors = interpreted.given_tensors(self.manifest, self.module, call)
        for facts, tensor in zip(self.manifest.tensors, tensors, strict=True):
            symbols |= dict(zip(facts.shape, tensor.shape, strict=True))
        return interpreted.error_against_pytorch(
            INTERPRETER, self.reading, self.module, call, symbols, wide
        )
