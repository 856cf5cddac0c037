"""The tests run on a GPU where PyTorch has one, and otherwise on the CPU through OpenCL."""

import pytest
import torch
from python_runs import DATA, DEVICE, PEERS, search


@pytest.fixture(scope="session")
def run(tmp_path_factory):
    """Its folder and its tasks. The second task fails."""
    folder = tmp_path_factory.mktemp("run")
    files = [DATA / name for name in ("block.py", "two_faced.py", "ranged.yaml")]
    return folder, search(folder, *files, status=1, LANDRACE_PEERS=PEERS)


@pytest.fixture(autouse=True)
def without_gradients():
    torch.manual_seed(0)
    with torch.no_grad():
        yield
    if DEVICE == "cuda":
        torch.cuda.synchronize()
