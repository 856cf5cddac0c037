"""`serve` and its clients, through the command line."""

import json
import os
import shutil
import signal
import stat
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

BIN = Path(os.environ.get("LANDRACE_BIN", "build/bin")).resolve()
TASK = 'name: norm\ninputs: {x: "f32[16, 64]"}\ncompute: y = x / sum(x * x, -1)\noutputs: [y]\n'


class Place:
    """A working folder, and the processes that run in it until the test ends."""

    def __init__(self, folder, stack):
        self.folder, self.stack = folder, stack
        (folder / "norm.yaml").write_text(TASK)

    def start(self, *words, program="landrace", **options):
        command = [BIN / program, *map(str, words)]
        pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
        process = subprocess.Popen(command, cwd=self.folder, **pipes, **options)
        self.stack.enter_context(process)
        self.stack.callback(process.kill)
        return process

    def serve(self, *words):
        process = self.start("serve", *words, *([] if "kb" in words else ["--knowledge", "none"]))
        while not (line := process.stderr.readline()).startswith("listening on "):
            assert line
        return process, line.split()[-1]

    def call(self, *words, status=0):
        command = [BIN / "landrace", *map(str, words), "--json"]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, timeout=300)
        assert done.returncode == status, done.stderr
        return json.loads(done.stdout) if status == 0 else done.stderr

    def await_status(self, condition, *words):
        deadline = time.monotonic() + 240
        while not condition(status := self.call("status", *words)):
            assert time.monotonic() < deadline, status
            time.sleep(0.2)
        return status


@pytest.fixture
def place(tmp_path):
    with ExitStack() as stack:
        yield Place(tmp_path, stack)


def grpc_call(address, method, message, *options):
    """The status and the reply, as a client of another make gets them. A call to be refused has no
    message, as curl loses a reply that comes while it sends."""
    curl = ["curl", "-sSi", "--noproxy", "*", "-H", "content-type: application/grpc"]
    curl += ["-H", "te: trailers", *map(str, options), f"{address}/{method}"]
    curl += ["-X", "POST"] if message is None else ["--data-binary", "@-"]
    framed = b"" if message is None else b"\0" + len(message).to_bytes(4, "big") + message
    reply = subprocess.run(curl, input=framed, capture_output=True, timeout=120).stdout
    return int(reply.split(b"grpc-status: ")[1].split()[0]), reply


def test_a_campaign_may_ask_for_evolution_and_insights_unless_the_server_forbids_one(place):
    model = ["--llm", f"dir:{place.folder / 'mail'}"]
    place.serve("--listen", "127.0.0.1:0", *model, "--no-insights")
    for flags, off in [
        ([], {"no_evolution", "no_insights"}),
        (["--evolution", "--insights"], {"no_insights"}),
    ]:
        campaign = place.call("submit", "norm.yaml", *model, *flags)["campaign"]
        llm = place.call("show", f"campaigns/{campaign}")["settings"]["llm"]
        assert {key for key in ("no_evolution", "no_insights") if llm.get(key)} == off


def test_campaigns_outlast_a_killed_coordinator_and_a_cancelled_one_stays_so(place):
    coordinator, _ = place.serve("--listen", "127.0.0.1:0")
    endless = place.call("submit", "norm.yaml", "--evals", 10**6, "--name", "../up")["campaign"]
    place.call("submit", "norm.yaml", "--evals", 9, "--target", "opencl", "--name", "waits")
    assert (place.folder / "campaigns" / endless).parent == place.folder / "campaigns"
    fleet = ["--connect", "campaigns", "--workers", 2, "--seconds-each", 0.05]
    place.start(*fleet, program="stand_in_workers")
    place.await_status(lambda status: status["campaigns"][0]["evaluations"] > 0)
    assert place.call("cancel", 1)["state"] == "cancelled"
    place.call("submit", "norm.yaml", "--evals", 30, "--no-early-stop")
    place.await_status(lambda status: status["campaigns"][2]["evaluations"] > 0)
    coordinator.kill()
    coordinator.wait()

    coordinator, address = place.serve("--listen", "127.0.0.1:0")
    status = place.await_status(lambda status: status["campaigns"][2]["state"] == "finished")
    assert [one["state"] for one in status["campaigns"]] == ["cancelled", "running", "finished"]
    assert [one["evaluations"] for one in status["campaigns"][1:]] == [0, 30]
    remote = place.call("show", 3, "--connect", address, "--candidates")["tasks"][0]
    local = place.call("show", "campaigns/3-norm", "--candidates")["tasks"][0]
    assert remote["candidates"] == local["candidates"]
    assert remote["best"]["id"] == local["best"]["id"]
    assert "no campaign '4'" in place.call("cancel", 4, status=2)
    assert "in use" in place.call("serve", "--knowledge", "none", status=2)

    foreign = ["--llm", f"dir:{place.folder / 'theirs'}"]
    assert "does not offer" in place.call("submit", "norm.yaml", *foreign, status=2)
    (place.folder / "bad.yaml").write_text(TASK.replace("sum", "summ"))
    assert "skipped" in place.call("submit", "*.yaml", "--target", "opencl", status=1)
    assert len(place.call("status", 4)["campaigns"][0]["tasks"]) == 1
    coordinator.terminate()
    assert coordinator.wait() == 130
    assert "no coordinator listens" in place.call("status", status=1)


def test_a_worker_needs_only_the_token_and_drains_when_it_is_told_twice(place):
    coordinator, address = place.serve("--listen", "127.0.0.1:0", "--token-file", "token")
    token = (place.folder / "token").read_text().strip()
    assert stat.S_IMODE((place.folder / "token").stat().st_mode) == 0o600
    (place.folder / "wrong").write_text("a token that is not the right one\n")
    client = ["--connect", address, "--token-file", "token"]
    worker = place.start("worker", *client, "--target", "opencl")
    assert "give --token-file" in place.call("status", "--connect", address, status=1)
    stranger = ["worker", "--connect", address, "--token-file", "wrong", "--target", "opencl"]
    assert "does not have this token" in place.call(*stranger, status=1)

    place.call("submit", "norm.yaml", "--evals", 1000, *client)
    place.await_status(lambda status: status["campaigns"][0]["evaluations"] > 0, *client)
    worker.send_signal(signal.SIGTERM)
    worker.send_signal(signal.SIGTERM)
    assert worker.wait(timeout=30) == 130
    assert place.call("status", *client)["workers"] == []
    shown = place.call("show", *client, "--candidates")["tasks"][0]["candidates"]
    assert {candidate["verdict"] for candidate in shown} <= {"correct", None}
    coordinator.terminate()
    assert token not in coordinator.stderr.read() + worker.stderr.read()


@pytest.mark.skipif(shutil.which("curl") is None, reason="needs curl")
def test_every_service_asks_for_the_token_and_health_and_reflection_answer(place):
    _, address = place.serve("--listen", "127.0.0.1:0", "--token-file", "t", "--knowledge", "kb")
    port = address.split(":")[1]
    tls = ["--http2", "--cacert", place.folder / "campaigns/.coordinator/certificate.pem"]
    tls += ["--resolve", f"landrace:{port}:127.0.0.1"]
    header = place.folder / "header"
    header.write_text(f"authorization: Bearer {(place.folder / 't').read_text()}")
    calls = {
        "grpc.health.v1.Health/Check": (b"", b"\x08\x01"),
        "grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo": (b":\0", b".Campaigns"),
        "landrace.proto.Campaigns/Status": (b"", b""),
        "landrace.proto.Coordinator/Leave": (b"", b""),
        "landrace.proto.Knowledge/Stats": (b"", b""),
    }
    for method, (message, expected) in calls.items():
        call = (f"https://landrace:{port}", method)
        for wrong in ([], ["-H", "authorization: Bearer x"]):
            assert grpc_call(*call, None, *tls, *wrong)[0] == 16, method
        status, reply = grpc_call(*call, message, *tls, "-H", f"@{header}")
        assert status == 0 and expected in reply, method


@pytest.mark.skipif(shutil.which("openssl") is None, reason="needs openssl")
def test_a_certificate_of_the_users_travels_in_the_token_file(place):
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert"
    request += " -subj /CN=mine -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(["openssl", *request.split()], cwd=place.folder, check=True, capture_output=True)
    own = ["--listen", "127.0.0.1:0", "--tls-cert", "cert", "--tls-key"]
    assert "key is not PEM" in place.call("serve", *own, "cert", status=2)
    _, address = place.serve(*own, "key")
    published = place.folder / "campaigns/.coordinator/token"
    assert place.call("status", "--connect", address, "--token-file", published)["campaigns"] == []
    token, _, certificate = published.read_text().partition("\n")
    for text, words in ((token, "its certificate"), ("x\n" + certificate, "refused the token")):
        (place.folder / "part").write_text(text)
        assert words in place.call("status", "--connect", address, "--token-file", "part", status=1)

    _, plain = place.serve("--listen", "127.0.0.1:0", "--out", "plain")
    unwanted = ["--connect", plain, "--token-file", published]
    assert "has no token" in place.call("status", *unwanted, status=1)


@pytest.mark.skipif(shutil.which("cc") is None, reason="needs a C compiler")
def test_one_worker_command_starts_a_process_for_each_gpu_that_the_driver_counts(place):
    fake_driver = (
        "int cuInit(int f) { return 0; } int cuDeviceGetCount(int* n) { *n = 2; return 0; }"
    )
    compiler = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", place.folder / "libcuda.so.1"]
    subprocess.run(compiler, input=fake_driver, text=True, check=True)
    gpus = {"LD_LIBRARY_PATH": str(place.folder), "CUDA_VISIBLE_DEVICES": "GPU-a,MIG-b,-1"}
    worker = place.start("worker", "--connect", place.folder, env=os.environ | gpus)
    said = worker.stderr.read()
    assert worker.wait() == 1
    assert said.count("no usable device") == 2
    assert "GPU GPU-a ended" in said or "GPU MIG-b ended" in said
