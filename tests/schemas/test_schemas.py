"""Holds `landrace schema` against the parsers and the examples, and runs what `init` writes."""

import functools
import json
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest
import yaml
from jsonschema import Draft7Validator

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("LANDRACE_BIN", ROOT / "build/bin")).resolve() / "landrace"
STRAY = "q" * 20  # Like no key, so that the parser lists all that it knows.

# Between them, these have a map of every kind that the formats have.
SAMPLES = {
    "task": """
        dims: {n: {range: [1, 8]}}
        inputs: {x: {type: "f32[n]"}}
        compute: y = -x
        outputs: {y: {type: f32}}
        tolerance: {l2: 1e-3}
    """,
    "campaign": """
        tasks: [{file: absent.yaml}]
        budget: {evals: 1}
        targets: [{device: H100}]
        archive: {selection: uniform}
        llm: {models: [{name: "dir:replies", usd_per_million: {input: 1, output: 2}}]}
        slurm: {coordinator: {cpus: 2}}
    """,
}


def landrace(*words: str | Path, folder: Path = ROOT) -> subprocess.CompletedProcess[str]:
    return subprocess.run([PROGRAM, *words], capture_output=True, text=True, cwd=folder)


@functools.cache
def schema_of(kind: str) -> Any:
    schema = json.loads(landrace("schema", kind).stdout)
    Draft7Validator.check_schema(schema)
    return schema


def maps_in(value: Any, key: str = "") -> Iterator[tuple[str, dict[str, Any]]]:
    if isinstance(value, dict):
        yield key, value
        for inner_key, inner in list(value.items()):
            yield from maps_in(inner, inner_key)
    elif isinstance(value, list):
        for item in value:
            yield from maps_in(item, key)


def keys_allowed_by(errors: Any) -> Iterator[frozenset[str]]:
    for error in errors:
        if error.validator == "additionalProperties":
            yield frozenset(error.schema["properties"])
        yield from keys_allowed_by(error.context)


def test_every_example_suits_its_own_schema_and_not_the_other() -> None:
    files = [*ROOT.glob("configs/**/*.yaml"), ROOT / "cli/init/starter_task.yaml"]
    assert len(files) > 20
    for file in files:
        document = yaml.safe_load(file.read_text())
        own, other = ("campaign", "task") if "tasks" in document else ("task", "campaign")
        assert list(Draft7Validator(schema_of(own)).iter_errors(document)) == [], file
        assert not Draft7Validator(schema_of(other)).is_valid(document), file


@pytest.mark.parametrize("kind", SAMPLES)
def test_each_map_has_the_same_keys_in_the_schema_and_the_parser(kind: str, tmp_path: Path) -> None:
    validator = Draft7Validator(schema_of(kind))
    document = yaml.safe_load(SAMPLES[kind])
    validator.validate(document)
    compared = set()
    for key, entries in maps_in(document):
        if key in ("dims", "inputs", "outputs"):
            continue  # Their keys are the user's names.
        entries[STRAY] = 1
        (tmp_path / "file.yaml").write_text(json.dumps(document))
        (in_schema,) = keys_allowed_by(validator.iter_errors(document))
        del entries[STRAY]
        refusal = landrace("run", "file.yaml", "--knowledge", "none", folder=tmp_path).stderr
        in_parser = refusal.strip().partition(f"'{STRAY}'; expected one of: ")[2].split(", ")
        assert in_schema == set(in_parser), refusal
        compared.add(in_schema)
    closed = [part for _, part in maps_in(schema_of(kind)) if "properties" in part]
    assert compared == {frozenset(part["properties"]) for part in closed}


def test_init_writes_a_task_that_runs_and_never_overwrites(tmp_path: Path) -> None:
    assert json.loads(landrace("init", "--json", folder=tmp_path).stdout) == {"file": "task.yaml"}
    flags = ["--evals", "1", "--set", "rows=1e1", "--knowledge", "none", "--json"]
    run = landrace("run", "task.yaml", *flags, folder=tmp_path)
    assert run.returncode == 0, run.stderr
    assert json.loads(run.stdout)["tasks"][0]["dims"] == {"rows": 10, "cols": 1024}

    (tmp_path / "task.yaml").write_text("mine")
    for operand in ("task.yaml", "task", "."):
        again = landrace("init", operand, folder=tmp_path)
        assert (again.returncode, "exists already" in again.stderr) == (2, True)
    assert (tmp_path / "task.yaml").read_text() == "mine"


def test_init_refuses_a_name_that_run_takes_for_pytorch(tmp_path: Path) -> None:
    for name in ("x.py", "x.pt2", "new/x.traced"):
        refused = landrace("init", name, folder=tmp_path)
        assert (refused.returncode, "x.yaml" in refused.stderr) == (2, True)
    assert list(tmp_path.iterdir()) == []
