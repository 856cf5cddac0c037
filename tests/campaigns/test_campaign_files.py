import os

import pytest
from landrace_processes import (
    LANDRACE,
    ROOT,
    TASK,
    landrace,
    planned,
    read_until,
    started,
    with_stand_ins,
)


@pytest.fixture
def home(tmp_path):
    folder = tmp_path / "größe [1] *"
    (folder / "many/deep").mkdir(parents=True)
    (folder / "scale.yaml").write_text(TASK)
    for name in ("10_b", "2_a", "deep/c", ".hidden"):
        (folder / f"many/{name}.yaml").write_text(TASK.replace("name: scale", ""))
    (folder / "many/settings.yaml").write_text("colour: green\n")
    return folder


def plan(home, text, *flags):
    (home / "campaign.yaml").write_bytes(text.encode())
    return planned(home / "campaign.yaml", *flags, cwd=home.parent)


def names(report):
    return [task["name"] for task in report["tasks"]]


def test_patterns_folders_and_sizes_give_tasks_with_distinct_names(home):
    text = """
tasks:
  - many/*.yaml
  - many
  - "**/c.yaml"
  - {file: scale.yaml, set: {rows: 8, cols: [32, 4_096]}}
  - {file: scale.yaml, name: other, set: {rows: [1, 2], cols: [3]}}
"""
    report = plan(home, "\ufeff" + text.replace("\n", "\r\n"))
    sizes = ["scale-cols32", "scale-cols4096", "other-rows1", "other-rows2"]
    assert names(report) == ["2_a", "10_b", "c", *sizes]
    assert report["tasks"][4]["dims"] == {"rows": 8, "cols": 4096}

    report = plan(home, text, "--set", "cols=5")
    assert names(report)[3:] == ["scale", "other-rows1", "other-rows2"]
    assert {task["dims"]["cols"] for task in report["tasks"]} == {5}


def test_numbers_and_extensions_are_read_in_any_spelling(home):
    (home / "many/deep/D.YAML").write_text(TASK)
    text = """
tasks: ["**/**/deep"]  # Both files.
budget: {seconds: 1e3, evals: 4_096}
llm:
  max_usd: 1_000
  models:
    - name: "dir:answers"
      usd_per_million: {input: 0, output: 0}
      timeout: 1_200
      extra: {top_k: 4_096, seed: 1e3, think: True, tag: a_1}
"""
    report = plan(home, text)
    assert sorted(names(report)) == ["c", "scale"]
    assert report["settings"]["budget"] == {"seconds": 1000, "evals": 4096}
    llm = report["settings"]["llm"]
    assert (llm["max_usd"], llm["models"][0]["timeout_seconds"]) == (1000, 1200)
    assert llm["models"][0]["extra"] == '{"seed":1000,"tag":"a_1","think":true,"top_k":4096}'


def test_a_flag_wins_over_its_key_and_leaves_the_others(home):
    text = """
tasks: [scale.yaml]
budget: {seconds: 2m, evals: 1e3}
seed: 7
early_stop: false
targets: [opencl, {target: cuda, device: H100}]
archive: {islands: 3, axes: [work, memory]}
llm:
  max_usd: 50
  repairs: 0
  models:
    - {name: "dir:answers", usd_per_million: {input: 0, output: 0}}
    - name: openai:m
      url: http://127.0.0.1:9/v1
      key_variable: none
      usd_per_million: {input: 1.25, output: 10}
      extra: {top_k: 4, stop: [end]}
slurm: {workers: 16, gpus: "h100:2", time: 4:00:00, flags: [--qos=high]}
"""
    report = plan(home, text)
    settings = report["settings"]
    assert (report["seed"], settings["early_stop"]) == (7, False)
    assert names(report) == ["scale", "scale"]
    assert settings["budget"] == {"seconds": 120, "evals": 1000}
    assert settings["archive"]["axes"] == ["work", "memory"]
    assert settings["archive"]["islands"] == 3
    assert "llm" in settings["emitters"]
    folder, model = settings["llm"]["models"]
    assert folder["name"] == f"dir:{home}/answers"
    assert (model["output_usd"], model["extra"]) == (10, '{"stop":["end"],"top_k":4}')
    assert settings["slurm"]["worker"] == {"time": "4:00:00", "flags": ["--qos=high"]}

    flags = ["--evals", 5, "--target", "opencl", "--max-usd", 1, "--selection", "uniform"]
    report = plan(home, text, *flags, "--slurm-flag=--qos=low", "--emitters", "schedule")
    settings = report["settings"]
    assert names(report) == ["scale"]
    assert settings["budget"] == {"seconds": 120, "evals": 5}
    assert (settings["llm"]["max_usd"], settings["emitters"]) == (1, ["schedule"])
    assert settings["archive"]["selection"] == "uniform"
    assert settings["slurm"]["worker"]["flags"] == ["--qos=low"]


@pytest.mark.parametrize(
    ("keys", "flags", "on"),
    [
        ("", [], set()),
        ("", ["--gradients", "--bandit"], {"gradients", "bandit"}),
        ("gradients: true, bandit: true", ["--no-gradients"], {"bandit"}),
        ("gradients: true, bandit: true", ["--no-bandit"], {"gradients"}),
    ],
)
def test_gradients_and_the_bandit_are_off_unless_asked_for(home, keys, flags, on):
    report = plan(home, f"tasks: [scale.yaml]\narchive: {{{keys}}}\n", *flags)
    archive = report["settings"]["archive"]
    assert {name for name in ("gradients", "bandit") if archive[name]} == on


@pytest.mark.parametrize(
    ("keys", "flags", "on"),
    [
        ("", [], set()),
        ("", ["--evolution"], {"evolution"}),
        ("", ["--evolve-every", 3, "--insights"], {"evolution", "insights"}),
        ("", ["--evolve-every", 3, "--no-evolution"], set()),
        ("evolve_every: 3", [], {"evolution"}),
        ("evolution: false, evolve_every: 3, insights: true", [], {"insights"}),
    ],
)
def test_evolution_and_insights_are_off_until_asked_for(home, keys, flags, on):
    text = f"tasks: [scale.yaml]\nllm: {{models: ['dir:answers'], {keys}}}"
    llm = plan(home, text, *flags)["settings"]["llm"]
    assert {name for name in ("evolution", "insights") if not llm.get(f"no_{name}")} == on


def test_a_mistake_is_told_with_its_line_and_leaves_no_run(home):
    cases = {
        "budgte: 3": "did you mean 'budget'",
        "tasks: []": "repeated",
        "format: 2": "format",
        "budget: {evals: 0}": "'evals' takes a whole number",
        "budget: {seconds: soon}": "'seconds' takes a time",
        "emitters: [shedule]": "shedule",
        "targets: [cdua]": "a target is auto, cuda, opencl",
        "archive: {selection: uniform, islands: 2}": "needs 'selection: islands'",
        "llm: {max_usd: -1}": "from 0 up",
        "llm: {models: [gpt]}": "openai:MODEL",
        "slurm: {time: 4h}": "H:MM:SS",
        "slurm: {gpus: many}": "'gpus' takes a whole number",
        'slurm: {partition: "a\\nb"}': "control character",
        "slurm: {flags: [--qos high]}": "one word",
        "slurm: {flags: [--wra=date]}": "--wrap would",
        "  - gone.yaml": "gone.yaml",
        "  - gone/*.yaml": "matches no task file",
        "  - campaign.yaml": "is a campaign",
        "  - {file: scale.yaml, set: {col: 4}}": "col",
        "  - {file: scale.yaml, set: {cols: [4, 4]}}": "repeated",
    }
    for line, cause in cases.items():
        (home / "campaign.yaml").write_text(f"tasks:\n  - scale.yaml\n{line}\n")
        error = landrace("run", "campaign.yaml", "--knowledge", "none", status=2, cwd=home)["error"]
        assert error.startswith("campaign.yaml:3: ") and cause in error, line
    assert not (home / "runs").exists()


def test_a_campaign_without_its_tasks_key_is_told_of_it(home):
    for text in ("task: [scale.yaml]", "Tasks: [scale.yaml]", "taks: scale.yaml", "seed: 1"):
        (home / "campaign.yaml").write_text(text)
        assert "'tasks'" in landrace("run", "campaign.yaml", status=2, cwd=home)["error"], text
    (home / "campaign.yaml").write_text("task: scale\ndims: {n: 1}")
    assert "compute" in landrace("run", "campaign.yaml", status=2, cwd=home)["error"]


def test_a_key_that_is_far_from_tasks_or_only_near_another_makes_no_campaign(home):
    for text in ("datasets_used: 1", "sed: 1", "format: 1"):
        (home / "other.yaml").write_text(text)
        assert "'tasks'" not in landrace("run", "other.yaml", status=2, cwd=home)["error"], text


def warnings_of(home, *words):
    flags = ["--local-workers", 0, "--knowledge", "none"]
    with started(LANDRACE, "run", *words, *flags, cwd=home) as process:
        said = read_until(process, "listening")
    return [line for line in said.splitlines() if line.startswith("warning: ")]


def test_settings_for_pytorch_that_no_file_takes_give_a_warning(home):
    (tf32,) = warnings_of(home, "scale.yaml", "many/deep", "--tf32", "--out", "old")
    assert "--tf32 has no effect" in tf32 and "'precision: tf32'" in tf32
    assert "--eval has no effect" in warnings_of(home, "--from", "old", "--eval")[0]

    text = "tasks:\n  - {file: scale.yaml, tf32: false}\n  - {file: scale.yaml, tune_at: [4, 8]}\n"
    assert names(plan(home, text)) == ["scale"]
    (tune_at,) = warnings_of(home, "campaign.yaml")
    assert "campaign.yaml:3: 'tune_at' has no effect" in tune_at

    # The mistake in the last file ends the command before PyTorch is started.
    (home / "many/model.py").write_text("class Model: ...")
    (home / "campaign.yaml").write_text("tasks: [{file: many, tf32: true}, gone.yaml]")
    with started(LANDRACE, "run", "campaign.yaml", "--eval", cwd=home) as process:
        said = process.communicate()[1]
    assert "gone.yaml" in said and "no effect" not in said


def test_a_padded_size_is_decimal_and_gives_a_warning(home):
    assert warnings_of(home, "scale.yaml", "--set", "rows=010", "--set", "cols=0x10") == [
        "warning: --set rows=010 is read as decimal 10; write it with no leading zero"
    ]


def test_knowledge_takes_the_words_of_a_switch_and_else_a_folder(home):
    default = "data/landrace/knowledge"
    cases = dict.fromkeys(["false", "None", "off", "NO", "null", "~"])
    cases |= {"true": default, "On": default, "./off": "off"}
    for number, (word, folder) in enumerate(cases.items()):
        here = home.parent / str(number)
        here.mkdir()
        (here / "t.yaml").write_text(TASK)
        (here / "c.yaml").write_text(f"tasks: [t.yaml]\nknowledge: {word}\n")
        env = {**os.environ, "XDG_DATA_HOME": str(here / "data")}
        words = ["run", "c.yaml", "--out", "run", "--evals", 1]
        with_stand_ins(here / "run", *words, cwd=here, env=env)
        made = [str(each.parent.relative_to(here)) for each in here.glob("**/pending")]
        assert made == ([folder] if folder else []), word


def test_a_refused_command_makes_no_knowledge_base(home):
    (home / "campaign.yaml").write_text("tasks: [gone.yaml]\nknowledge: made\n")
    landrace("run", "campaign.yaml", status=2, cwd=home)
    for words in (["run", "scale.yaml", "--set", "n=1"], ["run", "scale.yaml", "--llm", "gpt"]):
        landrace(*words, "--knowledge", "made", status=2, cwd=home)
    assert not (home / "made").exists()


def test_a_found_file_that_fails_is_skipped_and_a_named_one_is_not(home):
    (home / "many/3_bad.yaml").write_text(TASK.replace("sum", "summ"))
    report = planned("many", cwd=home)
    assert names(report) == ["2_a", "10_b", "c"]
    [skipped] = report["skipped"]
    assert skipped["file"] == "many/3_bad.yaml" and "summ" in skipped["error"]
    assert "summ" in landrace("run", "scale.yaml", "many/3_bad.yaml", status=2, cwd=home)["error"]


def test_the_examples_load(tmp_path):
    examples = [*ROOT.glob("configs/campaigns/*.yaml"), *ROOT.glob("configs/slurm/*.yaml")]
    assert examples
    for example in examples:
        report = planned(example, cwd=tmp_path, env={**os.environ, "XDG_DATA_HOME": str(tmp_path)})
        assert len(set(names(report))) == len(names(report)) > 1 and not report["skipped"]


def test_a_cuh_reference_asks_for_cuda(home):
    header = "/* landrace\nlaunch: [{kernel: k, grid: [1], block: [1], args: [x, y]}]\n*/\n"
    (home / "k.cuh").write_text(header + "__global__ void k(const float* x, float* y) {}\n")
    text = 'inputs: {x: "f32[1]"}\noutputs: {y: "f32[1]"}\nreference: k.cuh\n'
    (home / "own.yaml").write_text(text)
    env = {**os.environ, "CUDA_VISIBLE_DEVICES": ""}
    error = landrace("run", "own.yaml", "--knowledge", "none", status=1, cwd=home, env=env)["error"]
    assert "CUDA" in error and not (home / "runs").exists()
