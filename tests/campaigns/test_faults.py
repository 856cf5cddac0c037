"""Seeded faults against a real coordinator, with its workers in other network namespaces.

LANDRACE_FAULTS=200 gives the long form, and LANDRACE_FAULT_SEED another order.
"""

import os
import random
import shutil
import signal
import subprocess
import time
from collections import Counter
from contextlib import ExitStack

from landrace_processes import LANDRACE, TASK, audit, landrace, results_in, stand_ins
from private_machines import Machine, require, wait_for

FAULTS = int(os.environ.get("LANDRACE_FAULTS", "10"))
SEED = int(os.environ.get("LANDRACE_FAULT_SEED", "1"))
LEASE_SECONDS = 2
KINDS = [
    "worker frozen",
    "link cut",
    "coordinator killed",
    "worker killed",
    "coordinator's node lost",
]


class Cluster:
    """With stand-in workers, which are quick, and write down each result that is acknowledged."""

    NODES, FURTHER_RESULTS, PAUSE = 3, 10, 0.05
    SIZES = "{rows: 4096, cols: [1024, 8192]}"

    def __init__(self, folder, stack):
        self.folder, self.run, self.stack = folder, folder / "run", stack
        self.rng = random.Random(SEED)
        self.log = stack.enter_context((folder / "log").open("w"))
        self.hub, *self.nodes = machines = [Machine() for _ in range(1 + self.NODES)]
        for machine in machines:
            stack.callback(machine.close)
        for number, node in enumerate(self.nodes, 1):
            self.hub.link(node, number)
        self.stored = []
        self.repairs = {}  # Each node's lasting fault: how to end it, and when.
        (folder / "scale.yaml").write_text(TASK)
        (folder / "all.yaml").write_text(f"tasks: [{{file: scale.yaml, set: {self.SIZES}}}]")
        flags = ["--no-early-stop", "--knowledge", "none", "--seed", SEED, "--evals", 10**6]
        self.start_coordinator("run", folder / "all.yaml", "--out", self.run, *flags)
        wait_for((self.run / ".coordinator/address").exists, "the coordinator")
        self.workers = [self.start_worker(index) for index in range(len(self.nodes))]

    def spawn(self, machine, *command):
        env = {**os.environ, "LANDRACE_LEASE_SECONDS": str(LEASE_SECONDS)}
        words = [*machine.prefix, *map(str, command)]
        process = subprocess.Popen(words, env=env, stdout=self.log, stderr=self.log)
        self.stack.callback(process.wait)
        self.stack.callback(process.kill)
        return process

    def start_coordinator(self, *words):
        flags = ["--listen", "0.0.0.0:0", "--advertise", "10.77.0.1", "--local-workers", 0]
        if disk := self.rng.choice([None, "disk-a", "disk-a", "disk-b"]):
            flags += ["--state-dir", self.folder / disk, "--checkpoint-every", "0.5s"]
        self.coordinator = self.spawn(self.hub, LANDRACE, *words, *flags)

    def start_worker(self, index):
        flags = ["--workers", 2, "--acks", self.folder / f"acks-{index}"]
        return self.spawn(self.nodes[index], *stand_ins(self.run, 0.25), *flags)

    def acknowledged(self):
        return [row for file in self.folder.glob("acks-*") for row in results_in(file.read_text())]

    def check_store(self):
        """A result that is lost and made again has another time. The audit replays the log."""
        acknowledged, stored = self.acknowledged(), audit(self.run)
        sources = {(task, source) for task, source, _ in stored}
        assert len(sources) == len(stored), "a result is doubled"
        assert len(set(acknowledged)) == len(acknowledged), "a result is acknowledged twice"
        assert set(acknowledged) <= set(stored), "a result is lost"
        assert stored[: len(self.stored)] == self.stored, "an earlier result has changed"
        self.stored = stored

    def repair(self, everything=False):
        for index, (undo, due) in list(self.repairs.items()):
            if everything or time.monotonic() > due:
                del self.repairs[index]
                undo()

    def wait_for_progress(self):
        before = len(self.acknowledged())

        def progressed():
            self.repair()
            assert self.coordinator.poll() is None, (self.folder / "log").read_text()
            return len(self.acknowledged()) > before

        wait_for(progressed, "a result", pause=self.PAUSE)

    def kill_coordinator(self, lose_disks):
        self.coordinator.kill()
        self.coordinator.wait()
        for disk in self.folder.glob("disk-*") if lose_disks else ():
            shutil.rmtree(disk)
        self.check_store()
        self.start_coordinator("resume", self.run)

    def strike(self, kind):
        index = self.rng.randrange(len(self.nodes))
        due = time.monotonic() + self.rng.uniform(0.1, 2) * LEASE_SECONDS
        if kind in ("coordinator killed", "coordinator's node lost"):
            return self.kill_coordinator(lose_disks=kind != "coordinator killed")
        if index in self.repairs:
            self.repairs.pop(index)[0]()
        worker = self.workers[index]
        assert worker.poll() is None, (self.folder / "log").read_text()
        if kind == "worker killed":
            worker.kill()
            worker.wait()
            self.workers[index] = self.start_worker(index)
        elif kind == "worker frozen":
            worker.send_signal(signal.SIGSTOP)
            self.repairs[index] = (lambda: worker.send_signal(signal.SIGCONT), due)
        else:
            link = ["ip", "link", "set", f"link{index + 1}"]
            self.hub.call(*link, "down")
            self.repairs[index] = (lambda: self.hub.call(*link, "up"), due)

    def endure(self, faults):
        """Then finishes the run, and gives its tasks."""
        kinds = [KINDS[number % len(KINDS)] for number in range(faults)]
        self.rng.shuffle(kinds)
        for kind in kinds:
            self.wait_for_progress()
            time.sleep(self.rng.uniform(0, 0.4))
            self.strike(kind)
        self.wait_for_progress()
        self.repair(everything=True)
        self.coordinator.kill()
        self.coordinator.wait()
        self.check_store()

        total = max(Counter(task for task, _, _ in self.stored).values()) + self.FURTHER_RESULTS
        self.start_coordinator("resume", self.run, "--evals", total)
        assert self.coordinator.wait(240) == 0, (self.folder / "log").read_text()
        self.check_store()
        tasks = landrace("show", self.run, "--candidates")["tasks"]
        assert [task["evaluations"] for task in tasks] == [total] * len(tasks)
        assert len(self.stored) == total * len(tasks)
        print(f"{faults} faults, {len(self.stored)} results, {len(self.acknowledged())} were seen")
        return tasks


class OpenClCluster(Cluster):
    """With `landrace worker`, whose results count as acknowledged once a reader has seen them."""

    NODES, FURTHER_RESULTS, PAUSE = 1, 1, 0.3
    SIZES = "{rows: 16}"

    def __init__(self, folder, stack):
        self.seen = set()
        super().__init__(folder, stack)

    def start_worker(self, index):
        flags = ["--connect", self.run, "--target", "opencl", "--compilers", 1]
        return self.spawn(self.nodes[index], LANDRACE, "worker", *flags)

    def acknowledged(self):
        self.seen.update(audit(self.run))
        return self.seen


def test_no_acknowledged_result_is_lost_or_doubled(tmp_path):
    require("ip", "nsenter")
    with ExitStack() as stack:
        assert len(Cluster(tmp_path, stack).endure(FAULTS)) == 2


def test_a_real_worker_outlives_the_faults_and_no_kernel_is_blamed_for_them(tmp_path):
    require("ip", "nsenter")
    with ExitStack() as stack:
        [task] = OpenClCluster(tmp_path, stack).endure(max(3, FAULTS // 10))
    assert {candidate["verdict"] for candidate in task["candidates"]} <= {"correct", None}
    assert task["best"]["confirmed"]
