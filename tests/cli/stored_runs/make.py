"""usage: make.py NEW_FOLDER

Stores a finished run, the knowledge base that it taught, and what the program then said of both.
See test_stored_runs.py.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

PROGRAMS = Path(os.environ.get("LANDRACE_BIN", "build/bin")).resolve()
TASK = """name: norm
dims: {rows: 96, cols: 256}
inputs: {x: "f32[rows, cols]"}
compute: y = x * rsqrt(mean(x * x, -1) + 1e-6)
outputs: [y]
"""
KERNEL = """IDEA: give each thread a whole row, and unroll its loop
```cuda
/* landrace
launch:
  - {kernel: norm, grid: [1], block: [rows], args: [x, y]}
*/
extern "C" __global__ void norm(const float* x, float* y) {
  const int row = threadIdx.x * cols;
  float squares = 0;
#pragma unroll 4
  for (int i = 0; i < cols; ++i) squares += x[row + i] * x[row + i];
  for (int i = 0; i < cols; ++i) y[row + i] = x[row + i] * rsqrtf(squares / cols + 1e-6f);
}
```
"""
NEW_PROMPT = """SUMMARY: warn against idle multiprocessors

SECTION: pitfalls
<<<<<<< SEARCH
=======
- One block leaves most of the device idle.
>>>>>>> REPLACE
"""
EDIT = """```json
{"edits": [{"insight": 1, "action": "scope", "text": "where rows are few", "reason": "They were"}]}
```
"""


def landrace(*words):
    return subprocess.check_output([PROGRAMS / "landrace", *words], text=True)


def ask(*words):
    return json.loads(landrace(*words, "--json"))


def search(*words):
    command = [PROGRAMS / "stand_in_workers", "--connect", "run", "--seconds-each", "0.01"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as workers:
        try:
            return ask(*words, "--local-workers", "0")
        finally:
            workers.kill()


def answer_calls():
    for call in ask("show", "run", "--calls")["calls"]:
        if call["state"] == "waiting":
            system = ask("show", "run", "--call", str(call["id"]))["call"]["system"]
            reply = EDIT if '"edits"' in system else NEW_PROMPT if "SECTION:" in system else KERNEL
            answer = Path(call["file"].replace(".prompt.", ".answer."))
            answer.write_text(reply + "END OF ANSWER\n")


def main(destination):
    destination.mkdir()  # An old one is never made again.
    Path("norm.yaml").write_text(TASK)
    Path("run").mkdir()
    search("run", "norm.yaml", "--out", "run", "--knowledge", "knowledge", "--evals", "6")
    model = ["--llm", "dir:mail", "--llm-price", "1,10", "--llm-patience", "1s"]
    model += ["--llm-concurrency", "1", "--evolve-every", "1", "--reflect-every", "1"]
    report = search("resume", "run", "--evals", "9", "--emitters", "llm", *model, "--max-calls=4")
    while report["llm"]["waiting"]:
        answer_calls()
        report = search("resume", "run")

    commands = [["show", "run", flag] for flag in ("--candidates", "--calls", "--prompts")]
    commands += [["show", "run", "--call", str(n + 1)] for n in range(report["llm"]["calls"])]
    for words in (["stats"], ["edits"], ["query", "rms norm"], ["query", "rms norm", "--pitfalls"]):
        commands.append(["kb", *words, "--knowledge", "knowledge"])
    answers = [{"command": words, "answer": ask(*words)} for words in commands]
    for said in answers[1:]:
        if said["command"][0] == "show":
            del said["answer"]["tasks"], said["answer"]["settings"]  # The first has them.
    (destination / "recorded.json").write_text(json.dumps({"answers": answers}, indent=1) + "\n")
    landrace("kb", "export", destination / "knowledge.jsonl", "--knowledge", "knowledge")
    (destination / ".clang-format").write_text("DisableFormat: true\n")
    unneeded = shutil.ignore_patterns("LOG*", "LOCK", "OPTIONS-*", ".coordinator")
    for name in ("run", "knowledge"):
        shutil.copytree(name, destination / name, ignore=unneeded)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
