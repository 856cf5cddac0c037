"""The manual's YAML blocks load: tasks, parts of tasks and of kernel headers, and campaigns."""

import re
import shutil

import pytest
from manual import PAGES, ROOT, blocks
from reader import Reader

EXAMPLES = ROOT / "configs/examples"
BLOCKS = [block for page in PAGES for block in blocks(page) if block.language == "yaml"]
# What a block that is only a part of a task is completed with.
DIMS = "dims: {rows: 4096, cols: 4096, heads: 4, tokens: 16}\n"
INPUTS = 'inputs: {x: "f32[tokens, hidden]"}\n'
LAUNCH = "launch:\n  - {kernel: rmsnorm, grid: [rows], block: [32], args: [x, w, y]}\n"


def whole_task(text, folder):
    keys = re.findall(r"^(\w+):", text, re.M)
    if "params" in keys:
        code = (EXAMPLES / "rmsnorm.cu").read_text().partition("*/")[2]
        (folder / "mine.cu").write_text(f"/* landrace\n{text}{LAUNCH}*/{code}")
        return (EXAMPLES / "rmsnorm.yaml").read_text() + "start: mine.cu\n"
    if "tasks" in keys:
        return text.replace("*.py", "*.yaml")  # Tracing a module would take seconds.
    if "outputs" in keys:
        return text
    text += DIMS * ("dims" not in keys) + INPUTS * ("inputs" not in keys)
    first_input = re.search(r"^inputs:\s+\{?(\w+)", text, re.M)[1]
    return f"{text}compute: result = {first_input} * 2\noutputs: [result]\n"


def furnish(folder):
    shutil.copytree(EXAMPLES, folder, dirs_exist_ok=True)
    for data in EXAMPLES.glob("spmv/*.npy"):
        shutil.copy(data, folder)
    for name in ("heat.cu", "heat.cl"):
        launch = "launch: [{kernel: heat, grid: [1], block: [1], args: [u, next]}]"
        (folder / name).write_text(f"/* landrace\n{launch}\n*/\n")
    (folder / "models").mkdir()
    shutil.copy(EXAMPLES / "quickstart.yaml", folder / "models")


@pytest.mark.parametrize("block", BLOCKS, ids=lambda block: block.place)
def test_a_yaml_block_becomes_a_run(block, tmp_path):
    furnish(tmp_path)
    (tmp_path / "example.yaml").write_text(whole_task(block.text, tmp_path))
    # No worker comes, so nothing is compiled. A folder takes the place of a campaign's models.
    flags = ["--local-workers", "0", "--llm", "dir:mail", "--llm-price", "0,0"]
    with Reader(tmp_path) as reader:
        reader.leave_running(["run", "example.yaml", "--out", "run", *flags], "listening on ")
        report = reader.ask("show", "run")
    assert report["tasks"] and report["skipped"] == []
    assert [model["name"][:4] for model in report["settings"]["llm"]["models"]] == ["dir:"]


def test_the_manual_has_yaml_blocks():
    assert len(BLOCKS) > 5
