"""What a worker runs for a winner whose task came from PyTorch. workers/peers/ starts it.

The folder has exported.py, manifest.json and program. It gets result.json, a proto Result.
"""

import argparse
import dataclasses
import json
import statistics
from pathlib import Path
from typing import Any

import torch

from landrace.contest import KERNELS, Contest, import_export
from landrace.last_word import CannotCompare, Disagreement
from landrace.manifest import Manifest
from landrace.original import init_arguments, load_original, settings
from landrace.stopwatch import compare_rounds, median_with_interval


def _device_of(card: str) -> torch.device:
    if not card:
        return torch.device("cpu")
    if not torch.cuda.is_available():
        raise CannotCompare(f"the worker's PyTorch {torch.__version__} cannot use CUDA")
    for index in range(torch.cuda.device_count()):
        if str(torch.cuda.get_device_properties(index).uuid).replace("-", "") == card:
            torch.cuda.set_device(index)
    return torch.device("cuda", torch.cuda.current_device())


def load_contest(folder: Path, manifest: Manifest, device: torch.device, seed: int) -> Contest:
    original = load_original(manifest, (folder / "program").read_bytes(), device)
    export = import_export(folder / "exported.py")
    with settings(manifest.precision):
        if export.ORIGINAL is None:
            exported = export.ModelNew()
        else:
            with device:
                exported = export.ModelNew(*init_arguments(export.ORIGINAL))
    exported.to(device).load_state_dict(original.state_dict())
    if manifest.original.eval:
        exported.eval()
    return Contest(export, original, exported, device, seed)


def _timed_fields(samples: dict[str, list[float]], on_cpu: bool) -> dict[str, Any]:
    own = samples.pop(KERNELS)
    timing = dataclasses.asdict(median_with_interval(own))
    peers = [
        {
            "name": name,
            "timing": dataclasses.asdict(median_with_interval(theirs)),
            "kernel": timing,
            "version": str(torch.__version__),
        }
        for name, theirs in samples.items()
    ]
    comparison = compare_rounds(own, min(samples.values(), key=statistics.median), on_cpu)
    return {"timing": timing, "peers": peers, "comparison": dataclasses.asdict(comparison)}


def _cause(error: Exception) -> str:
    lines = str(error).strip().splitlines() or [""]
    kind = "" if isinstance(error, CannotCompare | Warning) else f"{type(error).__name__}: "
    return kind + " ".join(lines[:2])[:400]


def meet_peers(options: argparse.Namespace) -> None:
    result: dict[str, Any] = {}

    def record(**fields: Any) -> None:
        result.update(fields)
        (options.folder / "result.new").write_text(json.dumps(result))
        (options.folder / "result.new").replace(options.folder / "result.json")

    manifest = Manifest.from_json((options.folder / "manifest.json").read_text("utf-8"))
    try:
        device = _device_of(options.card)
        contest = load_contest(options.folder, manifest, device, options.seed % 2**62)
        with settings(manifest.precision):
            contest.check(options.size)
            record(verdict="VERDICT_CORRECT")
            if options.peers == "none":
                raise CannotCompare("it does not run on this OpenCL device")
            record(**_timed_fields(contest.time(options.size, False), device.type == "cpu"))
            if options.peers == "eager":
                raise CannotCompare("the worker has LANDRACE_PEERS=eager")
            record(**_timed_fields(contest.time(options.size, True), device.type == "cpu"))
    except Disagreement as error:
        record(verdict="VERDICT_WRONG", reason=str(error))
    except Exception as error:  # The user's code, or PyTorch's compilers, may raise anything.
        if "peers" in result:
            record(notes=[f"torch.compile was not timed: {_cause(error)}"])
        else:
            record(reason=_cause(error))


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--size", type=int, required=True, help="of the run-time dim, or 0")
    parser.add_argument("--peers", choices=["all", "eager", "none"], required=True)
    parser.add_argument("--card", required=True, help="a GPU's UUID; empty for the CPU")
    meet_peers(parser.parse_args())


if __name__ == "__main__":
    main()
