"""The tests run on a GPU where PyTorch has one, and otherwise on the CPU through OpenCL."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
from python_runs import DATA, DEVICE, PEERS, search


def is_ours(item):
    return item.path.parent == Path(__file__).parent


def pytest_collection_modifyitems(items):
    """The tests that do without `run` go first, while it is being made."""
    ours = iter(sorted(filter(is_ours, items), key=lambda item: "run" in item.fixturenames))
    items[:] = [next(ours) if is_ours(item) else item for item in items]


@pytest.fixture(scope="session", autouse=True)
def coming_run(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    files = [DATA / name for name in ("block.py", "two_faced.py", "ranged.yaml")]
    wanted = any(is_ours(item) and "run" in item.fixturenames for item in request.session.items)
    with ThreadPoolExecutor() as pool:
        yield folder, wanted and pool.submit(search, folder, *files, status=1, LANDRACE_PEERS=PEERS)


@pytest.fixture(scope="session")
def run(coming_run):
    """Its folder and its tasks. The second task fails."""
    folder, tasks = coming_run
    return folder, tasks.result()


@pytest.fixture(autouse=True)
def without_gradients():
    torch.manual_seed(0)
    with torch.no_grad():
        yield
    if DEVICE == "cuda":
        torch.cuda.synchronize()
