"""Runs with a model attached, through the command line, against a fake server and a folder."""

import json
import os
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise
from pathlib import Path

import pytest

LANDRACE = Path(os.environ.get("LANDRACE_BIN", "build/bin")).resolve() / "landrace"
KEY = "sk-fake-5f1c0e7a9b3d2468"
KERNEL = """/* landrace
launch:
  - {kernel: twice, grid: [n / 64], block: [64], args: [x, y]}
*/
__kernel void twice(__global const float* x, __global float* y) {
  const int i = get_global_id(0);
  y[i] = %s;
}
"""
ANSWER = f"IDEA: add in place of a product.\n```c\n{KERNEL % 'x[i] + x[i]'}```\n"


class FakeOpenAi(ThreadingHTTPServer):
    """Rejects a wrong key, which it echoes, other models, and `seed`. It can be down."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), FakeOpenAiHandler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.key, self.down, self.statuses = KEY, False, []
        self.on_request = lambda: None

    def answer(self, authorization, request):
        self.on_request()
        if self.down:
            return 503, {"error": {"message": "down for the night"}}
        if authorization != f"Bearer {self.key}":
            return 401, {"error": {"message": f"Incorrect API key provided: {authorization}"}}
        if request["model"] != "m":
            return 404, {"error": {"message": "No such model", "code": "model_not_found"}}
        if "seed" in request:
            return 400, {"error": {"message": "Unsupported", "param": "seed"}}
        return 200, {
            "choices": [{"message": {"content": ANSWER}, "finish_reason": "stop"}],
            "usage": {"prompt_tokens": 1000, "completion_tokens": 100},
        }


class FakeOpenAiHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status, body = self.server.answer(self.headers["Authorization"], request)
        self.server.statuses.append(status)
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with FakeOpenAi() as fake:
        threading.Thread(target=fake.serve_forever, args=[0.02], daemon=True).start()
        yield fake
        fake.shutdown()


@pytest.fixture
def landrace(tmp_path):
    (tmp_path / "twice.cl").write_text(KERNEL % "2 * x[i]")
    (tmp_path / "twice.yaml").write_text(
        "name: twice\ndims: {n: 1024}\ninputs: {x: 'f32[n]'}\noutputs: {y: 'f32[n]'}\n"
        "reference: twice.cl\n"
    )

    def run(*words, status=0, **variables):
        environment = {**os.environ, "XDG_DATA_HOME": str(tmp_path / "data"), **variables}
        with subprocess.Popen(
            [LANDRACE, *map(str, words)],
            cwd=tmp_path,
            env={"FAKE_KEY": KEY, **environment},
            text=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        ) as run.process:
            try:
                out, err = run.process.communicate(timeout=300)
            finally:
                run.process.kill()
        assert run.process.returncode == status, err
        assert KEY not in out + err
        return json.loads(out) if "--json" in words else out, err

    return run


RUN = ["run", "twice.yaml", "--out", "run", "--knowledge", "none", "--emitters", "llm"]


def children_of(pid):
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            if stat.read_text().rpartition(")")[2].split()[1] == str(pid):
                yield stat.parent
        except OSError:
            continue


def test_mistaken_flags_are_refused_before_there_is_a_run(landrace, server, tmp_path):
    model = ["--llm", "openai:m", "--llm-url", server.url]
    (tmp_path / "texts").mkdir()
    (tmp_path / "texts/no_such_text.md").write_text("x")
    for flags, words in [
        ([], "needs a model"),
        (["--llm", "gpt"], "openai:MODEL"),
        (["--llm-url", server.url], "give --llm"),
        ([*model, "--max-usd", "1"], "needs a price for openai:m"),
        ([*model, "--max-usd", "nan", "--llm-price", "1,1"], "--max-usd takes"),
        ([*model, "--llm-price", "1"], "INPUT,OUTPUT"),
        ([*model, "--llm", "openai:m"], "twice"),
        ([*model, "--llm-url", server.url], "once for each"),
        ([*model, "--llm-key-variable", KEY], "never give the key itself"),
        ([*model, "--llm-key-variable", "UNSET_FAKE_KEY"], "set UNSET_FAKE_KEY"),
        ([*model, "--llm-extra", '{"n": 8}'], "cannot set 'n'"),
        ([*model, "--prompts", "texts"], "no_such_text"),
    ]:
        assert words in landrace(*RUN, *flags, status=2)[1]
    assert not (tmp_path / "run").exists()
    assert not server.statuses


def test_a_run_outlives_a_wrong_key_and_a_dead_server_and_keeps_its_key(landrace, server, tmp_path):
    model = ["--llm", "openai:m", "--llm-url", server.url, "--llm-key-variable", "FAKE_KEY"]
    server.key = "another"
    _, err = landrace(*RUN, *model, "--llm-price", "1,10", "--max-calls", 1, status=1)
    assert "401 (check the key in FAKE_KEY)" in err
    assert server.statuses == [401]

    # To another user, the run's settings are a stranger's.
    _, err = landrace("resume", "run", status=2, XDG_DATA_HOME=str(tmp_path / "other"))
    assert "would send the variable FAKE_KEY to http://127.0.0.1" in err
    assert server.statuses == [401]

    server.key, server.down = KEY, True
    _, err = landrace("resume", "run", "--budget", "1s", "--llm-patience", "1.5s", status=1)
    assert "down for the night" in err
    assert "landrace resume" in err
    assert "twice: waiting for a model" in err
    progress = [line for line in err.splitlines() if line.startswith("twice:")]
    assert all(line != after for line, after in pairwise(progress))

    environments = []
    server.down = False
    server.on_request = lambda: environments.extend(
        (child / "environ").read_bytes() for child in children_of(landrace.process.pid)
    )
    report, err = landrace("resume", "run", "--budget", "5m", "--json", "--candidates")
    assert "leave out 'seed'" in err
    assert [(c["emitter"], c["verdict"]) for c in report["tasks"][0]["candidates"][1:]] == [
        ("llm", "correct")
    ]
    assert (report["llm"]["calls"], report["llm"]["usd"]) == (1, pytest.approx(0.002))
    assert server.statuses.count(200) == 1
    assert environments
    stored = [file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()]
    assert not any(KEY.encode() in data for data in environments + stored)

    call = landrace("show", "run", "--call", 1, "--json")[0]["call"]
    assert (call["reply"], call["candidate"], call["output_tokens"]) == (ANSWER, 2, 100)
    assert "2 * x[i]" in call["prompt"]
    assert "candidate 2, correct" in landrace("show", "run", "--calls")[0]
    assert "from 1 to 1" in landrace("show", "run", "--call", 2, status=2)[1]


def test_an_unknown_model_stops_a_run_but_a_dead_server_leaves_it_to_the_other_emitters(
    landrace, server, tmp_path
):
    tunable = KERNEL.replace("launch:", "params:\n  UNUSED: range(9)\nlaunch:")
    (tmp_path / "twice.cl").write_text(tunable % "2 * x[i]")
    model = ["--llm", "openai:x", "--llm-url", server.url, "--llm-key-variable", "FAKE_KEY"]
    _, err = landrace(*RUN, *model, "--evals", 4, "--llm-concurrency", 1, status=1)
    assert "404 (check the model's name and the URL): No such model" in err
    assert server.statuses == [404]

    server.down = True
    report, _ = landrace(
        "resume", "run", "--emitters", "llm,tune", "--llm-patience", "0.2s", "--json"
    )
    assert report["tasks"][0]["evaluations"] == 4
    assert report["llm"]["calls"] == 0
    assert "down for the night" in report["llm"]["models"][0]["trouble"]


def test_requests_outlast_the_process_and_a_resume_takes_their_answers(landrace, tmp_path):
    report, err = landrace(
        *RUN, "--llm", "dir:mail", "--max-calls", 2, "--llm-patience", "0.1s", "--json"
    )
    requests = sorted(map(str, (tmp_path / "mail").iterdir()))
    assert len(requests) == 2
    assert report["llm"]["waiting"] == requests
    assert all(request in err for request in requests)

    for request, text in zip(requests, [ANSWER, "<think>" + ANSWER], strict=True):
        Path(request.replace(".prompt.", ".answer.")).write_text(text + "END OF ANSWER\n")
    assert "no more calls to a model" in landrace("resume", "run")[0]
    calls = landrace("show", "run", "--calls", "--json")[0]["calls"]
    assert [(call["state"], call["verdict"], call["attempts"]) for call in calls] == [
        ("answered", "correct", 1),
        ("cut_off", None, 1),
    ]
