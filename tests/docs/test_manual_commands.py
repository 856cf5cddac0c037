"""Runs the `landrace` commands of the manual's shell blocks, page by page and in order.

Every command is held against `--help`. It is also run, as reader.py says, unless NOT_RUN gives a
reason. So a new one must work, or be listed; the files that it takes for granted go in `furnish`.
"""

import functools
import gzip
import json
import re
import shutil
import subprocess
import time
import urllib.request

import pytest
from manual import PAGES, ROOT, Command, blocks, commands, prose, shell_steps
from reader import HANG_SECONDS, LANDRACE, Reader, value_of

MODEL = "needs a model's server"
SLURM = "needs Slurm"
TRACING = "takes 5 s to import PyTorch; the README's commands do trace and export a module"
# A page, a part of some of its commands, and why those are not run.
NOT_RUN = [
    ("docs/knowledge.md", "--embedder openai:", MODEL),
    ("docs/llm.md", "--llm anthropic:", MODEL),
    ("docs/llm.md", "--llm openai:", MODEL),
    ("docs/prompts.md", "--llm openai:", MODEL),
    ("docs/slurm.md", "--slurm", SLURM),
    ("docs/slurm.md", "status /shared/run", SLURM),
    ("docs/slurm.md", "cancel /shared/run", SLURM),
    ("docs/python.md", "runs/model", TRACING),
    ("docs/pytorch.md", "run configs/models/", TRACING),
    ("docs/pytorch.md", "run models/", TRACING),
    ("docs/pytorch.md", "run exported.pt2", TRACING),
    ("docs/pytorch.md", "trace configs/models/", TRACING),
]
EXAMPLES = ROOT / "configs/examples"
STORED_RUN = ROOT / "tests/cli/stored_runs/format-2/run"


def is_run(page, command):
    return not any(page == listed and part in command.text for listed, part, _ in NOT_RUN)


@functools.cache
def help_of(*command):
    """The inner commands, and each flag with the form of its value, or with ''."""
    text = subprocess.check_output([LANDRACE, *command, "--help"], text=True)
    inner = re.findall(r"^  (\w+) ", text.partition("\nSubcommands:")[2], re.M)
    return inner, dict(re.findall(r"^  (?:-\w,)?(--[\w-]+)(?: (\S+))?", text, re.M))


def mistakes_in(words, whole=True):
    """Unless it is `whole`, a command may leave out its flags' values, as prose does."""
    command, words = [], list(words)
    flags = help_of()[1]
    while help_of(*command)[0] and words and not words[0].startswith("-"):
        if words[0] not in help_of(*command)[0]:
            return [f"no command {words[0]}"]
        command.append(words.pop(0))
        flags = help_of(*command)[1]
    mistakes = []
    for word, following in zip(words, [*words[1:], "--"], strict=False):
        flag, _, value = word.partition("=")
        value = value or ("" if following.startswith("--") else following)
        if not flag.startswith("--"):
            continue
        if flag not in flags:
            mistakes.append(f"no flag {flag}")
        elif whole and flags[flag]:
            choices = re.fullmatch(r"[a-z]+(\|[a-z]+)+", flags[flag])
            if not value or (choices and value not in flags[flag].split("|")):
                mistakes.append(f"{flag} takes {flags[flag]}")
    return mistakes


def reaches_outside(words, folder):
    """Whether it names a server, Slurm, a path beyond the folder, or a campaign with models."""
    outward = r"(^|=)[/~]|\.\./|://|openai:|anthropic:|^--(slurm|dashboard-listen|\w+=)"
    campaigns = [folder / word for word in words if word.endswith(".yaml")]
    return any(re.search(outward, word) for word in words) or any(
        file.exists() and re.search(r"^llm:", file.read_text(), re.M) for file in campaigns
    )


def furnish(page, reader):
    """Makes what the page takes its reader to have."""
    folder = reader.folder
    for name in ("configs", "bench/prompts", "tests/gallery"):
        shutil.copytree(ROOT / name, folder / name)
    for name in ("rmsnorm.yaml", "task.yaml"):
        shutil.copy(EXAMPLES / "rmsnorm.yaml", folder / name)
    shutil.copy(EXAMPLES / "rmsnorm.cl", folder / "mine.cl")
    shutil.copy(EXAMPLES / "quickstart.yaml", folder / "other.yaml")
    # The page's worker joins, and the search is left to stand-ins, as its export is for CUDA.
    (folder / "nightly.yaml").write_text("tasks: [rmsnorm.yaml]\ntarget: {device: made-up}\n")
    times = {str(block): {"block": block, "time": 1 / block} for block in (32, 64, 128)}
    space = {"tune_params_keys": ["block"], "tune_params": {"block": [32, 64, 128]}, "cache": times}
    (folder / "convolution-A100.json.gz").write_bytes(gzip.compress(json.dumps(space).encode()))
    finished_runs = {
        "docs/dashboard.md": "runs/norm",
        "docs/llm.md": "runs/task-20261225-190000",
        "docs/prompts.md": "DIR",
    }
    if page in finished_runs:
        shutil.copytree(STORED_RUN, folder / finished_runs[page])
    if page == "docs/first-task.md":
        (task,) = (block.text for block in blocks(page) if block.language == "yaml")
        (folder / "add_norm.yaml").write_text(task)
    if page == "docs/campaigns.md":
        status, said = reader.call(reader.adapted(["run", "rmsnorm.yaml", "--out", "runs/a"]))
        assert status == 0, said


def await_status(reader, words, condition):
    route = ["--connect", reader.address, "--token-file", value_of("--token-file", words)]
    deadline = time.monotonic() + HANG_SECONDS
    while not condition(status := reader.ask("status", *route)):
        assert time.monotonic() < deadline, status
        time.sleep(0.1)


def serve(reader, words):
    if words[0] == "serve" and "--listen" in words:
        reader.address = reader.leave_running(words, "listening on ").split()[-1]
        reader.start_stand_ins(reader.address, "--token-file", value_of("--token-file", words))
        return
    said = reader.leave_running(words, "http://127.0.0.1:")
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(re.search(r"http://127\.0\.0\.1:\S+", said)[0], timeout=HANG_SECONDS) as page:
        assert b"<html" in page.read()


def follow(reader, command):
    where = f"{command.place}: {command.text}"
    assert not reaches_outside(command.words, reader.folder), f"{where}\nList it in NOT_RUN"
    words = reader.adapted(command.words)
    if words[0] in ("serve", "dashboard"):
        return serve(reader, words)
    if words[0] == "worker":
        reader.start(LANDRACE, *words)
        return await_status(
            reader, words, lambda now: any(one["target"] == "opencl" for one in now["workers"])
        )

    redirected = value_of(">", words)
    status, said = reader.call(words[: words.index(">")] if redirected else words)
    kernels = [(reader.folder / word).read_text() for word in words if word.endswith(".cl")]
    is_wrong = any("// verdict: wrong" in kernel for kernel in kernels)  # As in the gallery.
    assert (status, said.startswith("wrong")) == (int(is_wrong), is_wrong), f"{where}\n{said}"
    if out := value_of("--out", words):
        assert (reader.folder / out).exists(), where
    else:
        assert said.strip(), where
    if redirected:
        (reader.folder / redirected).write_text(said)
    if promised := re.match(r'prints "?([^"]+)', command.comment):
        assert re.search(re.escape(promised[1]).replace("PORT", r"\d+"), said), f"{where}\n{said}"
    if words[0] == "submit":
        await_status(reader, words, lambda now: now["campaigns"][-1]["state"] == "finished")


@pytest.mark.parametrize("page", [p for p in PAGES if any(is_run(p, c) for c in commands(p))])
def test_the_commands_of_a_page_work_in_its_order(page, tmp_path):
    with Reader(tmp_path) as reader:
        furnish(page, reader)
        for step in shell_steps(page):
            if not isinstance(step, Command):
                model = "your-model() { echo 'I have no kernel.'; }"
                loop = reader.start("bash", "-ec", f"{model}\n{step}")
                assert (loop.stdout.read(), loop.wait()) == ("", 0), step
            elif is_run(page, step):
                follow(reader, step)


def test_every_command_and_flag_in_a_block_is_in_the_help():
    shown = [command for page in PAGES for command in commands(page)]
    assert len(shown) > 50
    wrong = [f"{one.place}: {mistake}" for one in shown for mistake in mistakes_in(one.words)]
    assert not wrong, "\n".join(wrong)


def test_every_command_and_flag_in_prose_is_in_the_help():
    spans = [(page, span) for page in PAGES for span in re.findall(r"`([^`]+)`", prose(page))]
    shown = [(page, span) for page, span in spans if re.match(r"landrace\s+[a-z-]", span)]
    assert len(shown) > 20
    wrong = [
        f"{page}: `{span}`: {mistake}"
        for page, span in shown
        for mistake in mistakes_in(span.split()[1:], whole=False)
    ]
    assert not wrong, "\n".join(wrong)


def test_every_reason_for_not_running_still_has_a_command():
    for page, part, _ in NOT_RUN:
        assert any(part in command.text for command in commands(page)), (page, part)


@pytest.mark.parametrize(
    ("line", "mistake"),
    [
        ("kb ask softmax", "no command ask"),
        ("run task.yaml --budgets 1s", "no flag --budgets"),
        ("run task.yaml --evals --json", "--evals takes N"),
        ("export run --format ptx", "--format takes cuda|torch"),
    ],
)
def test_a_command_that_has_drifted_is_noticed(line, mistake):
    assert mistakes_in(line.split()) == [mistake]


def test_what_needs_a_server_or_slurm_would_be_refused_if_it_were_not_listed():
    for page, part, reason in NOT_RUN:
        for command in commands(page):
            if part in command.text and reason != TRACING:
                assert reaches_outside(command.words, ROOT), command.text
