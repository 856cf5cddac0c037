"""One simple candidate, in which a thread computes whole elements of the result: as a kernel file
for landrace, and as the extension that KernelBench expects."""

import math
from dataclasses import dataclass
from typing import Any

# For each problem, the statements that give element `i`. Its inputs are `a` and `b`.
ELEMENTS = {
    "level1/12": "out[i] = a[i / {cols}] * b[i];",
    "level1/88": """const float x = a[i];
    out[i] = 0.5f * x * (1.0f + {tanh}(0.7978845608f * (x + 0.044715f * x * x * x)));""",
    "level1/1": """const int row = i / {cols}, col = i % {cols};
    float sum = 0;
    for (int k = 0; k < {terms}; ++k) sum += a[row * {terms} + k] * b[k * {cols} + col];
    out[i] = sum;""",
}
DIALECTS = {
    "cuda": {
        "kernel": 'extern "C" __global__',
        "space": "",
        "block": "blockIdx.x",
        "thread": "threadIdx.x",
        "tanh": "tanhf",
    },
    "opencl": {
        "kernel": "__kernel",
        "space": "__global ",
        "block": "get_group_id(0)",
        "thread": "get_local_id(0)",
        "tanh": "tanh",
    },
}
DEFAULT_BLOCK = 256

KERNEL = """\
{kernel} void candidate({pointers}) {{
  for (int item = 0; item < ITEMS; ++item) {{
    const int i = ({block} * ITEMS + item) * BLOCK + {thread};
    if (i >= {count}) return;
    {element}
  }}
}}
"""
HEADER = """\
/* landrace
params:
  BLOCK: [{default}, 64 * k for k in range(1, 17)]
  ITEMS: [1, 2, 4, 8]
launch:
  - {{kernel: candidate, grid: ["cdiv({count}, BLOCK * ITEMS)"], block: [BLOCK], args: [{args}]}}
*/
"""
LAUNCHER = """\
#include <torch/extension.h>
constexpr int BLOCK = {default}, ITEMS = 1;
{kernel}
{signature} {{
  auto out = torch::empty({{{shape}}}, a.options());
  candidate<<<({count} + BLOCK - 1) / BLOCK, BLOCK>>>({pointers});
  return out;
}}
"""
MODULE = """\
import torch
from torch.utils.cpp_extension import load_inline

extension = load_inline(
    name="simple", cpp_sources={declaration!r}, cuda_sources={launcher!r}, functions=["launch"]
)


class ModelNew(torch.nn.Module):
    def forward(self, *inputs):
        return extension.launch(*inputs)
"""


@dataclass(frozen=True)
class SimpleKernel:
    problem: str  # A key of ELEMENTS.
    manifest: dict[str, Any]  # From `landrace trace --json`.

    @property
    def _inputs(self) -> str:
        return "ab"[: len(self.manifest["tensors"])]

    @property
    def _shape(self) -> list[int]:
        return list(self.manifest["results"][0]["shape"])

    def _kernel(self, target: str) -> str:
        terms = self.manifest["tensors"][0]["shape"][-1]
        words = DIALECTS[target] | {"cols": str(self._shape[-1]), "terms": str(terms)}
        pointers = [f"{words['space']}const float* {name}" for name in self._inputs]
        return KERNEL.format(
            pointers=", ".join([*pointers, f"{words['space']}float* out"]),
            count=math.prod(self._shape),
            element=ELEMENTS[self.problem].format(**words),
            **words,
        )

    def kernel_file(self, target: str) -> str:
        names = [tensor["input"] for tensor in self.manifest["tensors"]]
        args = ", ".join([*names, self.manifest["results"][0]["output"]])
        header = HEADER.format(default=DEFAULT_BLOCK, count=math.prod(self._shape), args=args)
        return header + self._kernel(target)

    def extension(self) -> str:
        """The kernel file's default params."""
        tensors = ", ".join(f"torch::Tensor {name}" for name in self._inputs)
        signature = f"torch::Tensor launch({tensors})"
        launcher = LAUNCHER.format(
            default=DEFAULT_BLOCK,
            kernel=self._kernel("cuda"),
            signature=signature,
            shape=", ".join(map(str, self._shape)),
            count=math.prod(self._shape),
            pointers=", ".join(f"{name}.data_ptr<float>()" for name in [*self._inputs, "out"]),
        )
        return MODULE.format(declaration=signature + ";", launcher=launcher)
