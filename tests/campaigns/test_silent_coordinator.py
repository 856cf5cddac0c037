"""A client soon gives up on a coordinator that takes a connection and never answers."""

import signal
import time
from concurrent.futures import ThreadPoolExecutor

from landrace_processes import LANDRACE, TASK, landrace, read_until, started


def test_clients_leave_a_suspended_coordinator_and_reach_it_once_it_goes_on(tmp_path):
    (tmp_path / "t.yaml").write_text(TASK)
    serve = ["serve", "--listen", "127.0.0.1:0", "--no-dashboard", "--knowledge", "none"]
    with started(LANDRACE, *serve, cwd=tmp_path) as coordinator:
        address = read_until(coordinator, "listening on ").split()[-1]

        def ask(words, status=1):
            return landrace(*words.split(), "--connect", address, status=status, cwd=tmp_path)

        ask("submit t.yaml", status=0)
        coordinator.send_signal(signal.SIGSTOP)
        commands = ["report --out r.html", "show", "export --out k.cu", "status", "cancel 1"]
        commands += ["submit t.yaml"]
        start = time.monotonic()
        with ThreadPoolExecutor(len(commands)) as pool:
            errors = {answer["error"] for answer in pool.map(ask, commands)}
        assert time.monotonic() - start < 18  # gRPC by itself waits for 20 s.
        assert errors == {f"cannot reach the coordinator at {address}: it gave no answer in 6 s"}
        assert not (tmp_path / "r.html").exists()

        coordinator.send_signal(signal.SIGCONT)
        assert ask("report --out r.html", status=0)["bytes"] == (tmp_path / "r.html").stat().st_size
        assert [one["state"] for one in ask("status", status=0)["campaigns"]] == ["running"]
