"""A run and a knowledge base that an earlier build stored must still open whole.

Each folder of stored_runs/ with a recorded.json is such a pair, with what that build said of it.
Users have stores like these, so an old one is never made again: if a test here fails, mend the
program. For a new format, add a folder. Stores hold their paths and their host's name, so as root:

    unshare --mount --uts sh -c "hostname example && mount -t tmpfs tmpfs /srv && cd /srv &&
        LANDRACE_BIN=$PWD/build/bin python3 $PWD/tests/cli/stored_runs/make.py \
        $PWD/tests/cli/stored_runs/format-N"

Stand-in workers made up the times, on a made-up card, so the run can go on wherever the tests do.
"""

import base64
import gzip
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
PROGRAMS = Path(os.environ.get("LANDRACE_BIN", HERE.parents[1] / "build/bin")).resolve()
KNOWLEDGE = ["--knowledge", "knowledge"]


@pytest.fixture(params=["format-2"])
def stored(request, tmp_path, monkeypatch):
    """The working folder becomes a copy of it."""
    source = HERE / "stored_runs" / request.param
    for name in ("run", "knowledge"):
        shutil.copytree(source / name, tmp_path / name)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    return source


def landrace(*words):
    command = [PROGRAMS / "landrace", *map(str, words), "--json"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=240)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def recorded(stored, *start):
    """The recorded commands that begin so, with their answers."""
    answers = json.loads((stored / "recorded.json").read_text())["answers"]
    found = [(a["command"], a["answer"]) for a in answers if a["command"][: len(start)] == [*start]]
    assert found
    return found


def assert_holds(now, then, where=""):
    """Objects may have gained fields. A path may have moved with its store."""
    if isinstance(then, dict):
        for key, value in then.items():
            assert key in now, f"{where}/{key}"
            assert_holds(now[key], value, f"{where}/{key}")
    elif isinstance(then, list):
        assert len(now) == len(then), where
        for index, pair in enumerate(zip(now, then, strict=True)):
            assert_holds(*pair, f"{where}/{index}")
    elif isinstance(then, float):
        assert now == pytest.approx(then, rel=1e-9), where
    elif isinstance(then, str) and then.startswith("/srv/"):
        assert now in (then, str(Path.cwd() / then.removeprefix("/srv/"))), where
    else:
        assert now == then, where


def recorded_task(stored):
    [(_, report)] = recorded(stored, "show", "run", "--candidates")
    [task] = report["tasks"]
    return task


def records_in(file):
    return [json.loads(line) for line in Path(file).read_text().splitlines()]


def test_show_gives_every_candidate_call_and_prompt(stored):
    for words, then in recorded(stored, "show"):
        assert_holds(landrace(*words), then, " ".join(words))


def test_export_has_the_winners_code(stored):
    exported = landrace("export", "run", "--format", "cuda", "--out", "norm.cu")
    assert exported["id"] == recorded_task(stored)["best"]["id"]
    code = (stored / "run/norm/best.cu").read_text().rpartition("__global__")[2]
    assert code.partition("{")[2].strip() in Path("norm.cu").read_text()


def test_report_has_every_candidates_time_and_every_reply(stored):
    landrace("report", "run", "--out", "norm.html")
    documents = {}
    for packed in re.findall(r'"application/gzip"[^>]*>([^<]*)', Path("norm.html").read_text()):
        documents |= json.loads(gzip.decompress(base64.b64decode(packed)))
    for candidate in recorded_task(stored)["candidates"]:
        assert repr(candidate["ms"])[:8] in json.dumps(documents[f"candidate/0/{candidate['id']}"])
    for _, then in recorded(stored, "show", "run", "--call"):
        call = then["call"]
        assert json.dumps(call["reply"]) in json.dumps(documents[f"call/{call['id']}"])


def test_resume_adds_evaluations_to_both_stores_and_keeps_the_old_ones(stored):
    then = recorded_task(stored)
    [(_, known)] = recorded(stored, "kb", "stats")
    total = then["evaluations"] + 3
    # The stored settings name the folders that it was made in.
    flags = [*KNOWLEDGE, "--llm", "dir:mail", "--emitters", "schedule", "--local-workers", 0]
    with subprocess.Popen(
        [PROGRAMS / "stand_in_workers", "--connect", "run", "--seconds-each", "0.001"],
        stdout=subprocess.DEVNULL,
    ) as workers:
        try:
            [now] = landrace("resume", "run", "--evals", total, "--candidates", *flags)["tasks"]
        finally:
            workers.kill()
    assert (now["evaluations"], now["finished"], now["best"]["confirmed"]) == (total, True, True)
    for old, new in zip(then["candidates"], now["candidates"][:-3], strict=True):
        assert_holds(new, {key: old[key] for key in ("id", "emitter", "verdict", "genome")})
        # Finalists are measured again, and a stand-in's times differ in their last digits.
        assert new["ms"] == pytest.approx(old["ms"], abs=1e-4)
    [(words, report)] = recorded(stored, "show", "run", "--calls")
    assert_holds(landrace(*words)["calls"][: len(report["calls"])], report["calls"])
    assert landrace("kb", "stats", *KNOWLEDGE)["attempts"] == known["attempts"] + 3


def test_the_knowledge_base_has_its_counts_and_edits(stored):
    for words, then in recorded(stored, "kb", "stats") + recorded(stored, "kb", "edits"):
        assert_holds(landrace(*words), then, " ".join(words))


def test_queries_find_the_same_evidence(stored):
    for words, then in recorded(stored, "kb", "query"):
        now = {insight["id"]: insight for insight in landrace(*words)["insights"]}
        assert then["insights"]
        for insight in then["insights"]:
            del insight["relevance"]  # Ranking is the program's, and not the store's.
            assert_holds(now[insight["id"]], insight, insight["id"])


def test_kb_export_gives_every_record_and_the_old_export_imports(stored):
    landrace("kb", "export", "now.jsonl", *KNOWLEDGE)
    assert_holds(records_in("now.jsonl"), records_in(stored / "knowledge.jsonl"))
    landrace("kb", "import", stored / "knowledge.jsonl", "--knowledge", "fresh")
    [(_, known)] = recorded(stored, "kb", "stats")
    del known["knowledge"]
    assert_holds(landrace("kb", "stats", "--knowledge", "fresh"), known)
