"""What `cmake --install` gives, away from the checkout. scripts/check-install begins at a clone."""

import json
import os
import pty
import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("LANDRACE_BIN", ROOT / "build/bin")).resolve().parent


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    if not (BUILD / "cmake_install.cmake").exists():
        pytest.skip("LANDRACE_BIN is not in a build folder")
    first = tmp_path_factory.mktemp("install") / "first"
    subprocess.run(["cmake", "--install", BUILD, "--prefix", first], check=True)
    return first.rename(first.with_name("moved préfixe"))


def search(prefix, *flags):
    task = prefix / "share/landrace/configs/examples/rmsnorm.yaml"
    sizes = ["--set", "rows=4", "--set", "cols=64"]
    return [prefix / "bin/landrace", "run", task, *sizes, "--out", "run", *flags]


def test_it_names_the_checkout_only_as_the_place_of_an_assertion(prefix):
    programs = sorted((prefix / "bin").iterdir())
    assert [program.name for program in programs] == ["landrace", "landrace-runner"]
    assert [file for file in prefix.rglob("*") if file.is_symlink()] == []
    for program in programs:
        for folder in (ROOT, BUILD):
            paths = re.findall(re.escape(bytes(folder)) + rb"(?:/[^\0]*)?\0", program.read_bytes())
            assert [path for path in paths if not path.endswith((b".cc\0", b".h\0"))] == []


def test_it_searches_and_reports_in_another_folder(prefix, tmp_path):
    def json_of(*words):
        return json.loads(subprocess.check_output([*words, "--json"], cwd=tmp_path, timeout=300))

    flags = ["--evals", "1", "--target", "opencl", "--knowledge", "none"]
    (task,) = json_of(*search(prefix, *flags))["tasks"]
    assert task["best"]["confirmed"]
    assert "__kernel" in (tmp_path / "run/rmsnorm/best.cl").read_text()
    assert json_of(prefix / "bin/landrace", "report", "run")["with_source"] == 1


@pytest.mark.parametrize(("no_color", "escapes"), [("", True), ("1", False)])
def test_no_color_keeps_escape_sequences_off_a_terminal(prefix, tmp_path, no_color, escapes):
    screen, terminal = pty.openpty()
    command = search(prefix, "--local-workers", "0", "--knowledge", "none")
    environment = os.environ | {"TERM": "xterm", "NO_COLOR": no_color}
    with subprocess.Popen(command, cwd=tmp_path, env=environment, stderr=terminal) as process:
        os.close(terminal)
        shown = b""
        try:
            while b"waiting for a worker" not in shown:
                shown += os.read(screen, 4096)
        finally:
            process.terminate()
    os.close(screen)
    assert (b"\x1b" in shown) == escapes
