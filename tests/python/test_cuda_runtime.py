"""The CUDA side of an export, with the real NVRTC and a fake driver."""

import ctypes
import subprocess
from types import SimpleNamespace

import pytest
import torch
from python_runs import DATA

from landrace.runtime import cuda, nvrtc
from landrace.runtime.plan import Kernel, Launch, Plan, Target, scalar_word

HEADERS = [folder for folder in nvrtc.cuda_include_folders() if (folder / "cuda.h").exists()]
pytestmark = pytest.mark.skipif(not HEADERS, reason="needs the CUDA toolkit")

SOURCE = """#include <cuda_bf16.h>
template <int N> __global__ void fill(float* y, float a, int b, __nv_bfloat16 c) { *y = a + SEVEN; }
"""
DEVICE = torch.device("cuda", 1)


def plan(size):
    args = ["y", "a", (torch.int32, -size), (torch.bfloat16, 1.0)]
    return Plan(
        [
            Launch("fill<2>", (size, 2, 3), (4, 5, 6), args, 65536, (8, 2, 1), cooperative=True),
            Launch("fill<2>", (1, 1, 1), (1, 1, 1), ["s", (torch.float32, 0.5), *args[2:]]),
        ],
        {"s": 1 << 33},
        ["s"],
    )


def kernel(source=SOURCE):
    options = ["-arch=sm_90a", "--pre-include=own.h"]
    return Kernel(
        Target("cuda", "H100", 90, 132), source, {"own.h": "#define SEVEN 7"}, options, plan
    )


@pytest.fixture
def card(tmp_path, monkeypatch):
    library = tmp_path / "fake_driver.so"
    build = ["gcc", "-shared", "-fPIC", "-Wl,-Bsymbolic", f"-I{HEADERS[0]}", "-o", library]
    subprocess.run([*build, DATA / "fake_driver.c"], check=True)
    card = SimpleNamespace(name="Fake", major=9, minor=0, multi_processor_count=132)
    monkeypatch.setattr(cuda, "cuda_driver", lambda: ctypes.CDLL(library))
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: card)
    stream = lambda index: 0x500000000 + index  # noqa: E731
    monkeypatch.setattr(torch._C, "_cuda_getCurrentRawStream", stream, raising=False)
    return card


def test_the_driver_gets_the_plan_on_the_tensors_device_and_stream(card, capfd):
    queue = cuda.CudaProgram(kernel(), DEVICE).launcher(plan(16), {"y": 4, "s": 1 << 33}, {"a": 4})
    queue([0x7F0000000010, 0x7F0000001000, scalar_word(torch.float32, 2.5)])
    name, where = "_Z4fillILi2EEvPffi13__nv_bfloat16", "on 0x500000001 in 0x700000001"
    assert capfd.readouterr().out.splitlines() == [
        "allow 65536 bytes",
        "any size",
        "set 8589934592 at 7f0000001000 to 0 on 0x500000001",
        f"{name}(0x7f0000000010, 2.5, -16, 3f80) 16x2x3 of 4x5x6 with 65536 {where}"
        " 8x2x1 cooperative 1",
        f"{name}(0x7f0000001000, 0.5, -16, 3f80) 1x1x1 of 1x1x1 with 0 {where}",
    ]


def test_a_missing_header_and_a_smaller_card_are_explained(card):
    with pytest.raises(RuntimeError, match=r"(?s)absent\.h.*CUDA_HOME"):
        cuda.CudaProgram(kernel("#include <absent.h>"), DEVICE)
    card.multi_processor_count = 114
    with pytest.raises(RuntimeError, match="made for H100, not Fake"):
        cuda.CudaProgram(kernel(), DEVICE)
