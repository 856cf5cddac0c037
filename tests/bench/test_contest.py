import subprocess

import pytest
import torch

import contest
import task_data
from exported import Export, nvcc_command
from landrace.stopwatch import Timing, median_with_interval
from task_data import Mismatch, compare

# A stand-in for an export, with the same head and signature, which works on the CPU.
FAKE_EXPORT = """\
//   nvcc -std=c++20 -O3 -c step.cu
#include <cstddef>
using cudaError_t = int;
extern "C" size_t step_workspace_bytes() { return 32; }
extern "C" cudaError_t step_launch(
    const float* in_x,   // f32[8]
    float in_gain,       // a scalar
    float* inout_state,  // f32[8]
    float* out_y,        // f32[8]
    void* workspace,     // 32 bytes
    size_t stream) {
  for (int i = 0; i < 8; ++i) {
    float& product = static_cast<float*>(workspace)[i] = in_x[i] * in_gain;
    if (i < WRITTEN) out_y[i] = product;
    if (i < UPDATED) inout_state[i] += in_x[i];
  }
  return stream;
}
"""


def step(x, gain, state):
    state.add_(x)
    return (x * gain,)


def check_fake(folder, written=8, updated=8, error=0):
    source, library = folder / "step.cc", folder / "step.so"
    source.write_text(FAKE_EXPORT)
    defines = [f"-DWRITTEN={written}", f"-DUPDATED={updated}"]
    subprocess.run(["g++", "-shared", "-fPIC", *defines, source, "-o", library], check=True)
    inputs = {"x": torch.arange(1.0, 9.0), "gain": 1.5, "state": torch.ones(8)}
    return contest.check(Export(source, library, inputs, "cpu"), step, inputs, stream=error)


def test_a_right_export_passes(tmp_path):
    assert check_fake(tmp_path) == 0


def test_an_unwritten_output_element_fails(tmp_path):
    with pytest.raises(Mismatch, match="of y"):
        check_fake(tmp_path, written=7)


def test_a_missed_update_fails(tmp_path):
    with pytest.raises(Mismatch, match="of state"):
        check_fake(tmp_path, updated=7)


def test_a_launchers_error_fails(tmp_path):
    with pytest.raises(RuntimeError, match="CUDA error 9"):
        check_fake(tmp_path, error=9)


def test_an_export_is_compiled_as_its_head_comment_says(tmp_path):
    source, library = tmp_path / "a b.cu", tmp_path / "a b.so"
    source.write_text(FAKE_EXPORT)
    flags = ["-std=c++20", "-O3", "-shared", "-Xcompiler", "-fPIC"]
    assert nvcc_command(source, library) == ["nvcc", *flags, str(source), "-o", str(library)]


@pytest.fixture
def probabilities(monkeypatch):
    monkeypatch.setattr(task_data, "CHUNK_ELEMENTS", 4096)
    return torch.randn(9, 4096, generator=torch.Generator().manual_seed(1)).softmax(-1)


def test_rounding_passes(probabilities):
    assert 0 < compare("y", probabilities * (1 + 3e-7), probabilities) < 1e-6


@pytest.mark.parametrize("value", [0, float("nan"), float("inf")])
def test_one_wrong_element_in_the_last_chunk_fails(probabilities, value):
    wrong = probabilities.clone()
    wrong[-1, -1] = value
    with pytest.raises(Mismatch, match="an element"):
        compare("y", wrong, probabilities)


def test_a_slight_bias_everywhere_fails(probabilities):
    with pytest.raises(Mismatch, match="L2"):
        compare("y", probabilities * (1 + 1e-4), probabilities)


def test_another_type_or_shape_fails(probabilities):
    for wrong in (probabilities.double(), probabilities.reshape(4096, 9)):
        with pytest.raises(Mismatch, match="PyTorch's is"):
            compare("y", wrong, probabilities)


def test_integers_must_be_equal():
    assert compare("i", torch.tensor([[1], [2]]), torch.tensor([1, 2])) == 0
    with pytest.raises(Mismatch, match="1 elements"):
        compare("i", torch.tensor([[1], [3]]), torch.tensor([1, 2]))


def test_the_interval_of_25_samples_runs_from_the_8th_to_the_18th():
    assert median_with_interval(list(range(25, 0, -1))) == Timing(13, 8, 18, 25)
