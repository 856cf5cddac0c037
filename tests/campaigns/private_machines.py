"""Network namespaces of a test's own, and a real Slurm inside one. Both need root."""

import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest


def wait_for(condition, what, seconds=240, pause=0.05):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited in vain for {what}"
        time.sleep(pause)
    return value


def require(*programs):
    missing = [program for program in programs if shutil.which(program) is None]
    if missing:
        pytest.skip(f"needs {', '.join(missing)}")
    trial = ["unshare", "--net", "--uts", "--pid", "--fork", "--mount-proc", "true"]
    if os.geteuid() != 0 or subprocess.run(trial, capture_output=True).returncode != 0:
        pytest.skip("needs root and namespaces")


class Machine:
    """Has only its loopback, until it is linked. Its daemons end with it."""

    def __init__(self):
        # With 127.0.0.1 alone, getaddrinfo tells Slurm that there is no IPv4.
        script = "ip link set lo up && ip address add 127.0.0.2/8 dev lo"
        script += " && hostname localhost && echo up && read _"
        self.holder = subprocess.Popen(
            [
                "unshare",
                "--net",
                "--uts",
                "--pid",
                "--mount-proc",
                "--kill-child",
                "sh",
                "-c",
                script,
            ],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self.holder.stdout.readline() == b"up\n"
        self.pid = self.holder.pid
        self.prefix = ["nsenter", f"--target={self.pid}", "--net", "--uts"]

    def call(self, *words, **options):
        done = subprocess.run(
            [*self.prefix, *map(str, words)], capture_output=True, text=True, **options
        )
        assert done.returncode == 0, f"{words}: {done.stderr}"
        return done.stdout

    def daemon(self, *words, **options):
        inside = [f"--pid=/proc/{self.pid}/ns/pid_for_children", "--mount"]
        return subprocess.Popen([*self.prefix, *inside, *map(str, words)], **options)

    def link(self, other, number):
        """Joins `other` to this machine by link{number}, over which it reaches 10.77.0.1."""
        name, near, far = f"link{number}", f"10.77.{number}.1", f"10.77.{number}.2"
        self.call("ip", "link", "add", name, "type", "veth", "peer", "up0", "netns", other.pid)
        self.call("ip", "address", "replace", "10.77.0.1/32", "dev", "lo")
        for machine, device, address in ((self, name, near), (other, "up0", far)):
            machine.call("ip", "address", "add", f"{address}/24", "dev", device)
            machine.call("ip", "link", "set", device, "up")
        other.call("ip", "route", "add", "default", "via", near)

    def close(self):
        self.holder.communicate()


SLURM_CONF = """
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket={home}/munge.socket,cred_expire=5
StateSaveLocation={home}/state
SlurmdSpoolDir={home}/spool
SlurmctldPidFile={home}/slurmctld.pid
SlurmdPidFile={home}/slurmd.pid
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1,sched_min_interval=0
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
ReturnToService=2
NodeName=localhost NodeAddr=127.0.0.1 CPUs=8
PartitionName=main Nodes=localhost Default=YES
PartitionName=closed Nodes=localhost State=DOWN
"""


class Slurm:
    def __init__(self, home: Path):
        self.machine = Machine()
        (home / "slurm.conf").write_text(SLURM_CONF.format(home=home))
        (home / "munge.key").write_bytes(os.urandom(128))
        (home / "munge.key").chmod(0o600)
        self.env = {**os.environ, "SLURM_CONF": str(home / "slurm.conf")}
        with (home / "daemons.log").open("w") as log:
            options = {"env": self.env, "stdout": log, "stderr": log}
            munge = [f"--{name}-file={home}/munge.{name}" for name in ("key", "pid", "seed")]
            munge += ["--foreground", "--force", f"--socket={home}/munge.socket"]
            self.daemons = [self.machine.daemon("munged", *munge, **options)]
            wait_for((home / "munge.socket").exists, "munge")
            for name in ("slurmctld", "slurmd"):
                self.daemons.append(self.machine.daemon(name, "-D", **options))

    def call(self, *words):
        return self.machine.call(*words, env=self.env)

    def wait_until_ready(self):
        wait_for(lambda: "idle" in self.call("sinfo", "--noheader", "--format=%T"), "the node")

    def jobs(self):
        """The state of each job that is queued or running, by its id."""
        table = self.call("squeue", "--noheader", "--array", "--format=%i %T")
        return dict(line.split() for line in table.splitlines())

    def close(self):
        self.machine.close()
        for daemon in self.daemons:
            daemon.wait()
