"""The build backend (PEP 517): a wheel of python/landrace/ and of what scripts/package stages.

LANDRACE_BUILD, or `-C build=DIR`, names a build folder whose programs are taken as they are.
"""

import base64
import hashlib
import io
import os
import platform
import re
import subprocess
import tarfile
import tempfile
import tomllib
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
VERSION = re.findall(r"project\(landrace VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[0]
STEM = f"{PROJECT['name']}-{VERSION}"
# The programs need no Python, but a C library at least as new as this machine's.
TAG = f"py3-none-linux_{platform.machine()}"


def _metadata() -> bytes:
    lines = [
        "Metadata-Version: 2.2",
        f"Name: {PROJECT['name']}",
        f"Version: {VERSION}",
        f"Summary: {PROJECT['description']}",
        f"Requires-Python: {PROJECT['requires-python']}",
        "Description-Content-Type: text/markdown",
    ]
    for extra, needs in PROJECT["optional-dependencies"].items():
        lines.append(f"Provides-Extra: {extra}")
        lines += [f'Requires-Dist: {need}; extra == "{extra}"' for need in needs]
    return "\n".join([*lines, "", (ROOT / PROJECT["readme"]).read_text("utf-8")]).encode()


def _entries(stage: Path) -> Iterator[tuple[str, bytes, int]]:
    """The path in the wheel, the contents and the mode of each file but the record."""
    package = ROOT / "python/landrace"
    for file in [package / "py.typed", *sorted(package.rglob("*.py"))]:
        yield f"landrace/{file.relative_to(package)}", file.read_bytes(), 0o644
    for file in sorted(filter(Path.is_file, stage.rglob("*"))):
        mode = 0o755 if file.parent == stage / "bin" else 0o644
        yield f"landrace/native/{file.relative_to(stage)}", file.read_bytes(), mode
    scripts = "".join(f"{name} = {target}\n" for name, target in PROJECT["scripts"].items())
    wheel = f"Wheel-Version: 1.0\nGenerator: landrace\nRoot-Is-Purelib: false\nTag: {TAG}\n"
    yield f"{STEM}.dist-info/entry_points.txt", f"[console_scripts]\n{scripts}".encode(), 0o644
    yield f"{STEM}.dist-info/WHEEL", wheel.encode(), 0o644
    yield f"{STEM}.dist-info/METADATA", _metadata(), 0o644


def write_wheel(stage: Path, folder: Path) -> str:
    name, record = f"{STEM}-{TAG}.whl", ""
    with zipfile.ZipFile(folder / name, "w") as wheel:

        def add(path: str, contents: bytes, mode: int) -> None:
            entry = zipfile.ZipInfo(path)
            entry.external_attr = (0o100000 | mode) << 16
            wheel.writestr(entry, contents, zipfile.ZIP_DEFLATED)

        for path, contents, mode in _entries(stage):
            add(path, contents, mode)
            digest = base64.urlsafe_b64encode(hashlib.sha256(contents).digest()).rstrip(b"=")
            record += f"{path},sha256={digest.decode()},{len(contents)}\n"
        add(f"{STEM}.dist-info/RECORD", f"{record}{STEM}.dist-info/RECORD,,\n".encode(), 0o644)
    return name


def build_wheel(
    wheel_directory: str,
    config_settings: dict[str, Any] | None = None,
    metadata_directory: str | None = None,
) -> str:
    prebuilt = (config_settings or {}).get("build") or os.environ.get("LANDRACE_BUILD")
    with tempfile.TemporaryDirectory() as temporary:
        stage = Path(temporary, "stage")
        command = ["bash", f"{ROOT}/scripts/package", "--out", temporary, "--unpacked", str(stage)]
        subprocess.run([*command, *(["--build", prebuilt] if prebuilt else [])], check=True)
        return write_wheel(stage, Path(wheel_directory))


def build_sdist(sdist_directory: str, config_settings: dict[str, Any] | None = None) -> str:
    listing = subprocess.run(["git", "ls-files", "-z"], cwd=ROOT, check=True, capture_output=True)
    with tarfile.open(Path(sdist_directory, f"{STEM}.tar.gz"), "w:gz") as archive:
        for file in filter(None, os.fsdecode(listing.stdout).split("\0")):
            archive.add(ROOT / file, f"{STEM}/{file}")
        entry = tarfile.TarInfo(f"{STEM}/PKG-INFO")
        entry.size = len(_metadata())
        archive.addfile(entry, io.BytesIO(_metadata()))
    return f"{STEM}.tar.gz"
