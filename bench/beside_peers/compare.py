#!/usr/bin/env python3
"""Sets landrace beside KernelBench's harness, for the time to evaluate a candidate, and beside
torch.compile with max-autotune. Run it again to measure the rows that are not complete."""

import argparse
import json
import multiprocessing
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

sys.path.extend(
    str(Path(__file__).resolve().parents[2] / x) for x in ("bench", "bench/kernelbench", "python")
)

from problems import PRODUCT_BUDGET, PRODUCT_EVALS, chosen, class_of, find_problems, trace_all
from processes import in_child
from search import argument_parser, device_tag, environment, write_json
from simple_kernel import ELEMENTS, SimpleKernel

Row = dict[str, Any]
# Each class comes once in the first half, as the last rows are lost if time runs out.
AUTOTUNE_PROBLEMS = "level1/40,level1/1,level1/62,level2/30,level1/95,level1/18,level1/83,level2/71"
# The field that a part's row gets last.
COMPLETE = {"evaluation": "latency_ratio", "autotune": "speedup"}
SUMMARISED = {
    "evaluation": ("latency_ratio", "latency_over_search", "trials_over_search"),
    "autotune": ("speedup", "time_ratio"),
}
COLD = ("--knowledge", "none", "--no-counters", "--no-sanitizer", "--seed", "0")
CORES_FOR_A_BUILD = 2  # An extension has two files to compile.


def set_apart(log: Path) -> None:
    os.setpgid(0, 0)
    with log.open("a") as file:
        for stream in (1, 2):
            os.dup2(file.fileno(), stream)


class Child:
    """A process for PyTorch's work, which ends with all the compilers that it has started."""

    def __init__(self, log: Path) -> None:
        self._pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), set_apart, (log,))
        self._pid: int | None = self._pool.submit(os.getpid).result()

    def start(self, function: str, *arguments: Any) -> Future[Row]:
        return self._pool.submit(in_child, "rivals", function, *arguments)

    def stop(self) -> None:
        if self._pid is not None:
            with suppress(ProcessLookupError):
                os.killpg(self._pid, signal.SIGKILL)
        self._pid = None
        self._pool.shutdown(cancel_futures=True)


def with_ratios(row: Row) -> Row:
    """Adds the figures whose parts are all there. Above 1, landrace is ahead."""

    def total(name: str, *parts: str) -> None:
        if all(part in row for part in parts):
            row[name] = sum(row[part] for part in parts)

    def ratio(name: str, theirs: str, ours: str) -> None:
        if theirs in row and ours in row:
            row[name] = row[theirs] / row[ours]

    total("kernelbench_s", "kernelbench_build_s", "kernelbench_trials_s")
    ratio("latency_ratio", "kernelbench_s", "check_s")
    ratio("latency_over_search", "kernelbench_s", "in_search_s")
    ratio("trials_over_search", "kernelbench_trials_s", "in_search_s")
    total("landrace_s", "trace_s", "run_s", "export_s", "first_call_s")
    ratio("time_ratio", "autotune_s", "landrace_s")
    return row


def summary_of(record: Row) -> Row:
    """Geometric means, each with the number of rows that have the figure."""
    summary = {}
    for part, figures in SUMMARISED.items():
        for figure in figures:
            if values := [row[figure] for row in record[part].values() if figure in row]:
                summary[figure] = {"mean": statistics.geometric_mean(values), "rows": len(values)}
    return summary


def card_name(target: str) -> str:
    query = ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"]
    return subprocess.check_output(query, text=True).splitlines()[0] if target == "cuda" else "cpu"


class Comparison:
    """The device does one thing at a time. Only our searches overlap KernelBench's builds."""

    def __init__(self, options: argparse.Namespace, work: Path, children: ExitStack) -> None:
        self.options, self.work, self.children = options, work, children
        self.start, self.cores = time.monotonic(), os.sched_getaffinity(0)
        self.device = "cuda" if options.target == "cuda" else "cpu"
        card = card_name(options.target)
        self.file: Path = options.out / f"beside-peers-{device_tag(card)}.json"
        self.record: Row = {"environment": {}, **{part: {} for part in COMPLETE}}
        if self.file.exists():
            self.record = json.loads(self.file.read_text())
        self.record["environment"] |= environment(options.landrace) | {"device": card}
        self.problems = find_problems(options.kernelbench)
        self.traces: dict[str, Row] = {}
        self.compiler: tuple[Child, Future[Row]] | None = None

    def missing(self, part: str) -> list[str]:
        wanted = getattr(self.options, part)
        names = chosen(self.problems, wanted) if wanted != "none" else {}
        return [x for x in names if COMPLETE[part] not in self.record[part].get(x, {})]

    def left(self) -> float:
        return float(self.options.seconds - (time.monotonic() - self.start))

    def patience(self) -> float:
        if self.left() <= 0:
            raise TimeoutError("--seconds are over")
        return float(min(self.options.timeout, self.left()))

    def note(self, part: str, name: str, fields: Row) -> None:
        self.record[part][name] = with_ratios(self.record[part][name] | fields)
        self.record["summary"] = summary_of(self.record)
        write_json(self.record, self.file.with_suffix(".draft"))
        self.file.with_suffix(".draft").replace(self.file)
        words = [f"{k}={v:.4g}" for k, v in fields.items() if isinstance(v, int | float)]
        said = " ".join([*words, *fields.get("errors", [])[-1:]])
        print(f"{time.monotonic() - self.start:4.0f} s  {name}  {said}", flush=True)

    @contextmanager
    def step(self, part: str, name: str, what: str) -> Iterator[None]:
        """A failure goes into the row, and all else goes on."""
        try:
            yield
        except Exception as error:
            text = f"{what}: {type(error).__name__}: {error}"
            text = text if len(text) <= 1000 else f"{text[:300]} ... {text[-700:]}"
            earlier = self.record[part][name].get("errors", [])
            self.note(part, name, {"errors": [*earlier, text]})

    def landrace(self, *arguments: str | Path) -> tuple[Row, float]:
        """Its report, and the whole command's seconds."""
        command = [str(x) for x in (self.options.landrace.absolute(), *arguments, "--json")]
        start = time.monotonic()
        with (self.work / "log").open("a") as log:
            done = subprocess.run(
                command, stdout=subprocess.PIPE, stderr=log, timeout=self.patience()
            )
        seconds, report = time.monotonic() - start, json.loads(done.stdout)
        if done.returncode:
            failed = report.get("tasks", [report])[0]
            raise RuntimeError(failed.get("error") or failed.get("reason") or done.returncode)
        return report, seconds

    def child(self) -> Child:
        child = Child(self.work / "log")
        self.children.callback(child.stop)
        return child

    def folder(self, part: str, name: str) -> Path:
        folder = self.work / part / name
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def traced(self, name: str, field: str) -> Any:
        if "error" in self.traces[name]:
            raise RuntimeError(self.traces[name]["error"])
        return self.traces[name][field]

    def trace(self, names: list[str]) -> float:
        """Gives each one's share of the time, as one process traces them all."""
        start, files = time.monotonic(), {name: self.problems[name] for name in names}
        self.traces = trace_all(self.options.landrace.absolute(), files, self.work / "traced")
        return (time.monotonic() - start) / len(files)

    def candidate(self, name: str) -> SimpleKernel:
        return SimpleKernel(name.split("_")[0], self.traced(name, "manifest"))

    def extension(self, name: str) -> tuple[Path, str, Path]:
        build = self.folder("evaluation", name) / "build"
        return self.options.kernelbench, self.candidate(name).extension(), build

    def evaluate_in_kernelbench(self, name: str, child: Child) -> None:
        with self.step("evaluation", name, "KernelBench"):
            trials = child.start("evaluate_extension", *self.extension(name), self.problems[name])
            self.note("evaluation", name, trials.result(self.patience()))

    def evaluate_in_landrace(self, name: str) -> None:
        folder, target = self.folder("evaluation", name), self.options.target
        kernel = folder / ("simple.cu" if target == "cuda" else "simple.cl")
        with self.step("evaluation", name, "check"):
            kernel.write_text(self.candidate(name).kernel_file(target))
            flags = ["--no-counters", "--no-sanitizer", "--seed", "0"]
            report, seconds = self.landrace("check", self.traced(name, "task_file"), kernel, *flags)
            self.note("evaluation", name, {"check_s": seconds, "kernel_ms": report["ms"]})
        with self.step("evaluation", name, "tune"):
            flags = ["--budget", self.options.tune_budget, "--evals", str(self.options.tune_evals)]
            flags += ["--no-early-stop", *COLD]
            files = self.traced(name, "task_file"), kernel, "--out", folder / "run"
            report, seconds = self.landrace("tune", *files, *flags)
            (task,) = report["tasks"]
            # The baseline is measured during set-up, which the search's clock leaves out.
            candidates = task["verdicts"]["correct"] - 1
            row = {"tune_s": seconds, "candidates": candidates, "verdicts": task["verdicts"]}
            self.note("evaluation", name, row | {"search_s": task["search_seconds"]})
            self.note("evaluation", name, {"in_search_s": task["search_seconds"] / candidates})

    def search(self, name: str) -> None:
        folder = self.folder("autotune", name)
        with self.step("autotune", name, "search"):
            flags = ["--budget", self.options.budget]
            if class_of(self.traced(name, "task")) in ("convolution", "matmul"):
                flags = ["--evals", str(PRODUCT_EVALS), "--budget", PRODUCT_BUDGET]
            flags += [*COLD, "--no-peers", "--target", self.options.target]
            traced = self.traced(name, "traced_file")
            report, seconds = self.landrace("run", traced, "--out", folder / "run", *flags)
            (task,) = report["tasks"]
            row = {key: task[key] for key in ("search_seconds", "evaluations", "stop_reason")}
            row |= {"schedule": task["best"]["schedule"], "cores": len(os.sched_getaffinity(0))}
            self.note("autotune", name, row | {"run_s": seconds})
            where = "--format", "torch", "--out", folder / "exported.py"
            _, seconds = self.landrace("export", folder / "run", *where)
            self.note("autotune", name, {"export_s": seconds})

    def start_compiler(self) -> tuple[Child, Future[Row]]:
        if self.compiler is None:
            child, cache = self.child(), Path(tempfile.mkdtemp(prefix="cache", dir=self.work))
            self.compiler = child, child.start("start_compiler", self.device, cache)
        return self.compiler

    def race(self, name: str) -> None:
        """After a failure the process is replaced, as its context may be ruined."""
        errors = len(self.record["autotune"][name].get("errors", []))
        child, started = self.start_compiler()

        def call(function: str, *arguments: Any) -> None:
            self.note("autotune", name, child.start(function, *arguments).result(self.patience()))

        with self.step("autotune", name, "race"):
            self.record["environment"] |= started.result(self.patience())
            call("begin_race", Path(self.traced(name, "traced_file")), self.device)
            if "export_s" in self.record["autotune"][name]:
                call("continue_race", "load_export", self.folder("autotune", name) / "exported.py")
            call("continue_race", "time")
        if len(self.record["autotune"][name].get("errors", [])) > errors:
            child.stop()
            self.compiler = None

    def build_and_search(self, harnesses: dict[str, Child], unsearched: list[str]) -> None:
        """Builds have cores of their own. Searches fill their time, and leave `unsearched`."""
        spare, builds = sorted(self.cores), {}
        deadline = time.monotonic() + min(3 * self.options.timeout, self.left())
        for name, child in harnesses.items():
            own = self.cores
            if len(spare) > 2 * CORES_FOR_A_BUILD:
                own = {spare.pop() for _ in range(CORES_FOR_A_BUILD)}
            with self.step("evaluation", name, "build"):
                builds[name] = child.start("build_extension", *self.extension(name), own)

        def collect(name: str) -> None:
            with self.step("evaluation", name, "build"):
                row = builds.pop(name).result(max(deadline - time.monotonic(), 0))
                self.note("evaluation", name, row)

        os.sched_setaffinity(0, spare)
        while builds and unsearched and time.monotonic() < deadline:
            self.search(unsearched.pop(0))
            for name in [name for name, build in builds.items() if build.done()]:
                collect(name)
        os.sched_setaffinity(0, self.cores)
        for name in list(builds):
            collect(name)

    def run(self) -> None:
        evaluated, raced = self.missing("evaluation"), self.missing("autotune")
        if not evaluated and not raced:
            return
        if raced:
            self.start_compiler()
        harnesses = {name: self.child() for name in evaluated}
        for child in harnesses.values():
            child.start("finish", "cpu")  # It imports PyTorch meanwhile.
        share = self.trace([*evaluated, *raced])
        self.record["evaluation"] |= {name: {} for name in evaluated}
        self.record["autotune"] |= {name: {"trace_s": share} for name in raced}
        unsearched = list(raced)
        self.build_and_search(harnesses, unsearched)
        for name in evaluated:
            if "kernelbench_build_s" not in self.record["evaluation"][name]:
                harnesses.pop(name).stop()
        for name in evaluated:
            if name in harnesses:
                self.evaluate_in_kernelbench(name, harnesses[name])
                harnesses[name].stop()
            self.evaluate_in_landrace(name)
        for name in raced:
            if self.left() <= 0:
                break
            if name in unsearched:
                self.search(name)
            if "error" not in self.traces[name]:
                self.race(name)


def main() -> int:
    parser = argument_parser(__doc__, budget="3s")
    parser.add_argument("kernelbench", type=Path, help="a checkout of KernelBench")
    parser.add_argument("--evaluation", default=",".join(ELEMENTS), help="some of these, or none")
    parser.add_argument("--autotune", default=AUTOTUNE_PROBLEMS, help="any problems, or none")
    parser.add_argument("--tune-budget", default="3s", help="for the simple kernel's params")
    parser.add_argument("--tune-evals", type=int, default=64, help="for those too (default 64)")
    parser.add_argument("--target", choices=["cuda", "opencl"], default="cuda")
    parser.add_argument("--seconds", type=float, default=300, help="for everything (default 300)")
    parser.add_argument("--timeout", type=float, default=45, help="for a step; a build has three")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="a new folder for runs and a log")
    options = parser.parse_args()
    if not set(options.evaluation.split(",")) <= {*ELEMENTS, "none"}:
        parser.error(f"the simple kernel serves only {', '.join(ELEMENTS)}")
    os.environ.setdefault("LANDRACE_PYTHON", sys.executable)
    with tempfile.TemporaryDirectory(prefix="landrace-bench-") as scratch, ExitStack() as children:
        work = (options.keep or Path(scratch)).absolute()
        work.mkdir(parents=True, exist_ok=not options.keep)
        comparison = Comparison(options, work, children)
        comparison.run()
    incomplete = [name for part in COMPLETE for name in comparison.missing(part)]
    print(json.dumps(summary_of(comparison.record) | {"incomplete": incomplete}, indent=2))
    return 1 if incomplete else 0


if __name__ == "__main__":
    sys.exit(main())
