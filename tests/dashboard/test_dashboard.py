"""The live page and the report, as headless Chromium draws them, and the server behind the page."""

import base64
import json
import os
import re
import signal
import ssl
import subprocess
from contextlib import contextmanager
from http.client import HTTPConnection, HTTPSConnection
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from chromium import chromium_tab, find_chromium

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("LANDRACE_BIN", ROOT / "build/bin")).resolve()

MARKUP = "</script></noscript><!--<img src=x onerror=\"window.ran=1\"><b id='bold'>&amp; ü"
TASK = """
dims: {rows: 16, cols: 64}
inputs: {x: "f32[rows, cols]", w: "f32[cols]"}
compute: y = x * w / sum(x * x + 1, -1)
outputs: [y]
"""
ANSWER = f"""IDEA: {MARKUP}
```cuda
/* landrace
launch: [{{kernel: k, grid: [rows], block: [1], args: [x, w, y]}}]
*/
// {MARKUP}
extern "C" __global__ void k(const float* x, const float* w, float* y) {{}}
```
END OF ANSWER
"""
DASH = "\N{EN DASH}"
TABS = ["source", "difference", "lineage", "profile", "origin"]


def call(program, *words, status=0):
    command = [BIN / program, *map(str, words)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == status, done.stderr
    return done.stderr if status else done.stdout


@contextmanager
def started(program, *words):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([BIN / program, *map(str, words)], **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def offering(*words):
    """A command with a live page, and that page's address."""
    with started("landrace", *words) as process:
        said = ""
        while not (found := re.search(r"^dashboard: (\S+)", said, re.MULTILINE)):
            line = process.stderr.readline()
            assert line, said
            said += line
        yield process, found[1]


def stand_ins(folder, seconds_each=0.001):
    folder.mkdir(exist_ok=True)
    return started("stand_in_workers", "--connect", folder, "--seconds-each", seconds_each)


def search(run, *words):
    with stand_ins(run):
        call("landrace", *words, "--local-workers", 0, "--no-early-stop")


def report_of(run, *flags):
    return Path(json.loads(call("landrace", "report", run, "--json", *flags))["file"]).as_uri()


def ask(url, path="/", method="GET", context=None, **headers):
    port = urlsplit(url).port
    connection = (
        HTTPSConnection("127.0.0.1", port, context=context)
        if context
        else HTTPConnection("127.0.0.1", port)
    )
    connection.request(method, path, headers={k.replace("_", "-"): v for k, v in headers.items()})
    response = connection.getresponse()
    return response.status, response.read().decode(), response.headers


def text(tab, selector):
    return tab.value(f"document.querySelector({json.dumps(selector)}).innerText")


def texts(tab, selector):
    return tab.value(
        f"[...document.querySelectorAll({json.dumps(selector)})].map((e) => e.textContent)"
    )


def rows(tab, selector):
    return tab.value(
        f"""[...document.querySelector({json.dumps(selector)}).querySelectorAll('tbody tr')]
            .map((row) => [...row.cells].map((cell) => cell.innerText.trim()))"""
    )


def click(tab, selector, label):
    tab.value(f"""[...document.querySelectorAll({json.dumps(selector)})]
        .find((e) => e.textContent.startsWith({json.dumps(label)})).click()""")


def open_all(tab):
    tab.value("document.querySelectorAll('details').forEach((e) => (e.open = true))")
    tab.wait_for("!document.querySelector('details[open] > summary:only-child')")


def assert_all_is_text(tab):
    assert tab.value("window.ran ?? document.querySelector('img, #bold')?.outerHTML") is None
    assert texts(tab, "p.alarm") == []


@pytest.fixture(scope="module")
def browser():
    if find_chromium() is None:
        pytest.skip("chromium is not installed")
    with chromium_tab() as tab:
        yield tab


@pytest.fixture
def tab(browser):
    browser.complaints.clear()
    browser.requests.clear()
    yield browser
    browser.leave()
    # A page that polls a server which has ended says so, and that is no fault.
    assert [one for one in browser.complaints if "net::ERR_" not in one] == []


@pytest.fixture(scope="module")
def campaign(tmp_path_factory):
    run = tmp_path_factory.mktemp("made up") / "campaign"
    call("made_up_campaign", run, MARKUP)
    return run


@pytest.fixture(scope="module")
def report(campaign):
    return report_of(campaign)


@pytest.fixture(scope="module")
def live(campaign):
    with offering("dashboard", campaign) as (_, url):
        yield url


@pytest.fixture
def task_file(tmp_path):
    (tmp_path / "scale.yaml").write_text("name: scale" + TASK)
    return tmp_path / "scale.yaml"


def test_a_task_answers_its_questions_in_order_with_the_figures_of_show(tab, campaign, report):
    tab.open(report + "#task=0")
    sections = ["Result", "Progress", "Kinds", "Candidates", "Payoff", "Workers", "Knowledge"]
    assert texts(tab, "nav button") == sections
    assert text(tab, "h1") == f"6.25x faster than the reference {MARKUP}"
    assert texts(tab, ".tile .figure") == ["1.600 ms", "10.00 ms", "6.19x to 6.31x", "62%"]
    shown = call("landrace", "show", campaign)
    assert "1.600 ms (95% interval 1.584 to 1.616)" in shown
    assert texts(tab, ".tile .remark")[0] == "95% interval 1.584 to 1.616"
    assert "(10.00 ms; 95% interval 6.19x to 6.31x)" in shown
    assert "62% of the device's measured limit (1.000 ms)" in shown
    assert "5 evaluations in 3.0 s: 4 correct, 1 compile error" in text(tab, "#result")

    chart = "Chart.getChart(document.querySelector('canvas'))"
    line = tab.value(f"{chart}.data.datasets[0].data.map(({{x, y}}) => [x, y])")
    assert line == [[1, 10], [2, 5], [4, 1.25], [5, 1.25]]
    assert tab.value(f"{chart}.levels.map((level) => level.ms)") == [10, pytest.approx(1)]
    assert texts(tab, "#kinds .heat a") == ["8.00x", "1.00x", "2.00x", "8.00x", "0.50x"]
    assert texts(tab, "#kinds td.heat-4") == ["8.00x", "8.00x"]
    assert [row[:7] for row in rows(tab, "#payoff table")] == [
        ["tune/step", "67%", "4.00x", "1", "2", "2", "2"],
        ["schedule/step", "33%", "2.00x", "1", "2", "2", "2"],
        ["llm/step", DASH, DASH, "0", "0", "1", "0"],
    ]
    assert "The search is over." in text(tab, "#workers")
    assert [url for url in tab.requests if not url.startswith("data:")] == [report]


def test_a_campaign_lists_each_outcome_and_leads_to_its_tasks(tab, report):
    tab.open(report)
    assert texts(tab, "h1 span") == [
        "1 of 5 tasks",
        "1 no faster, 1 failed, 1 not finished, 1 not begun",
    ]
    outcomes = ["faster", "no faster", "failed", "not begun", "not finished"]
    assert texts(tab, "#tasks .badge") == outcomes
    assert texts(tab, ".tile .figure")[0] == "2.50x"
    click(tab, "#tasks a", "level")
    tab.wait_for("document.querySelector('h1')?.textContent.startsWith('No faster than')")
    for task, headline in [(2, "This task failed"), (3, "No kernel has"), (4, "No faster")]:
        tab.go(f"task={task}")
        assert text(tab, "h1").startswith(headline)
        assert_all_is_text(tab)
    tab.go("task=5")
    assert text(tab, "main") == "There is no task 5."


def test_a_candidate_has_its_source_difference_lineage_and_profile_or_error(tab, report):
    tab.open(report + "#task=0")
    assert texts(tab, ".candidate h3 .badge") == ["correct", "winner", "elite"]
    assert texts(tab, ".candidate dd")[1].startswith("1.600 ms (95% interval 1.584 to 1.616)")
    assert text(tab, ".source").endswith("*/\nfirst\nother\nthird\n" + MARKUP)
    click(tab, ".candidate .segments button", "Lineage")
    tab.wait_for("document.querySelector('.tab h4')")
    assert rows(tab, ".tab") == [
        ["4", "tune/step", "1.250 ms", "-75.0%"],
        ["2", "schedule/step", "5.000 ms", "-50.0%"],
        ["1", "schedule/step", "10.00 ms", DASH],
        ["5", "tune/step", "20.00 ms", "+1500.0%"],
        ["6", "tune/step", "waiting", DASH],
    ]
    tab.go("task=0&candidate=2&tab=difference")
    assert (texts(tab, "del"), texts(tab, "ins")) == (["- second"], ["+ other"])
    assert rows(tab, ".tab") == [[MARKUP, "1", "2"]]
    tab.go("task=0&candidate=2&tab=profile")
    assert texts(tab, ".tab dd")[0] == f"latency: {MARKUP}"
    assert "12%" in texts(tab, ".tab dd")
    tab.go("task=0&candidate=3")
    assert text(tab, ".candidate .alarm") == MARKUP

    tab.value("""{
        const verdicts = document.querySelectorAll('.filters select')[1];
        verdicts.value = 'compile_error';
        verdicts.dispatchEvent(new Event('change'));
    }""")
    tab.settle()
    assert rows(tab, ".browser table") == [["3", "llm/step", "compile error", DASH]]


def test_the_baseline_is_never_faster_than_itself(tab, report):
    tab.open(report + "#task=4&candidate=1")
    assert texts(tab, ".candidate dd")[0].endswith(f"search's baseline, the reference {MARKUP}")
    assert rows(tab, ".browser table") == [["1", "schedule/step", "8.000 ms", "1.00x"]]
    assert set(texts(tab, "#kinds .heat a")) == {"1.00x"}
    assert texts(tab, ".tile .remark")[2] == "The best kernel is the baseline"
    tab.open(report)
    assert [row[2] for row in rows(tab, "#tasks") if row[0].startswith("crowded")] == [
        "the baseline"
    ]


def test_the_trail_and_the_title_have_the_name_of_the_task(tab, report):
    tab.open(report + "#task=0")
    assert texts(tab, "#trail a") == ["landrace", "campaign", MARKUP]
    assert tab.value("document.title") == f"{MARKUP} · campaign · landrace"


def test_a_difference_rebuilds_both_texts_with_the_fewest_edits(tab, report):
    tab.open(report)
    for before, after, edits in [("abcabba", "cbabac", 5), ("", "ab", 2), ("aaa", "aa", 1)]:
        marks = tab.value(f"lineEdits([...'{before}'], [...'{after}'])")
        assert "".join(line for mark, line in marks if mark != "+") == before
        assert "".join(line for mark, line in marks if mark != "-") == after
        assert sum(mark != " " for mark, _ in marks) == edits


def test_the_chart_of_a_large_run_keeps_the_dots_of_a_rare_emitter(tab, report):
    tab.open(report)
    dots = tab.value("""{
        const order = Array.from({length: 30000}, (_, i) => i + 1);
        const arm = order.map((id) => Number(id % 10000 === 2));
        const columns = {arm, arms: ['tune/step', 'llm/step'], ms: order};
        dotSets({columns, order}).map(({label, data}) => [label, data.length]);
    }""")
    assert dots == [["tune", 1500], ["llm", 3]]


@pytest.mark.parametrize("kind", ["report", "live"])
def test_markup_stays_text_in_every_view(tab, kind, request):
    tab.open(request.getfixturevalue(kind))
    assert texts(tab, "#tasks a")[0] == MARKUP
    assert_all_is_text(tab)
    for candidate in (3, 4, 6):
        for view in TABS:
            tab.go(f"task=0&candidate={candidate}&tab={view}")
            assert_all_is_text(tab)
    open_all(tab)
    assert_all_is_text(tab)
    assert text(tab, ".subject strong") == MARKUP
    # The policy is the second guard.
    assert tab.complaints == []
    with pytest.raises(RuntimeError, match="TrustedHTML"):
        tab.value("document.body.innerHTML = '<b>'")
    tab.leave()
    tab.complaints.clear()


def test_a_report_tells_its_result_without_scripts_too(campaign, report):
    html = (campaign / "report.html").read_text()
    assert "level: 10.00 ms, no faster than the baseline" in html
    assert "<img" not in html
    assert "&lt;/noscript&gt;" in html


def test_light_and_dark_fit_a_laptop(tab, report):
    tab.open(report + "#task=0")
    open_all(tab)
    colours = []
    for scheme, width in [("dark", 1280), ("light", 1366)]:
        tab.prefer(scheme)
        tab.resize(width, 768)
        ink = "Chart.getChart(document.querySelector('canvas')).data.datasets[0].borderColor"
        tab.wait_for(f"{ink} === themeColour('ink')")
        colours.append(tab.value("getComputedStyle(document.body).backgroundColor"))
        assert tab.value("document.documentElement.scrollWidth") == width
    assert colours == ["rgb(16, 19, 24)", "rgb(244, 245, 247)"]


def test_a_large_report_keeps_the_notable_sources_unless_asked_for_all(tab, tmp_path):
    call("made_up_campaign", tmp_path / "run", "large", 5100)
    written = json.loads(call("landrace", "report", tmp_path / "run", "--json"))
    assert (written["candidates"], written["with_source"]) == (5109, 5000)
    tab.open(Path(written["file"]).as_uri() + "#task=4&candidate=5101")
    assert "5110 ms" in text(tab, ".candidate")
    assert "--candidates keeps all" in text(tab, ".tab")
    tab.open(report_of(tmp_path / "run", "--candidates") + "#task=4&candidate=5101")
    assert text(tab, ".source").endswith("crowd\n")


def test_a_written_kernel_has_its_prompt_reply_and_insights(tab, tmp_path, task_file):
    base = ["--knowledge", tmp_path / "knowledge"]
    search(tmp_path / "first", "run", task_file, "--out", tmp_path / "first", "--evals", 40, *base)
    run, mail = tmp_path / "run", tmp_path / "mail"
    model = ["--llm", f"dir:{mail}", "--max-calls", 1, "--llm-patience", "0.1s", "--insights"]
    search(run, "run", task_file, "--out", run, "--emitters", "llm", *model, *base)
    (request,) = mail.iterdir()
    Path(str(request).replace(".prompt.", ".answer.")).write_text(ANSWER)
    search(run, "resume", run)
    shown = json.loads(call("landrace", "show", run, "--json", "--call", 1))["call"]

    tab.open(report_of(run) + f"#candidate={shown['candidate']}&tab=origin")
    open_all(tab)
    assert texts(tab, ".tab .prose")[:3] == [shown["system"], shown["prompt"], shown["reply"]]
    assert MARKUP in shown["reply"]
    techniques = [row[0].split("\n")[0] for row in rows(tab, ".tab")]
    assert techniques
    assert all(technique in shown["prompt"] for technique in techniques)
    tokens = f"{shown['input_tokens'] + shown['output_tokens']:,}"
    arms, prompts = (rows(tab, f"#payoff > div:nth-of-type({n})") for n in (1, 2))
    assert [row[-2] for row in arms if row[0] == "llm/" + shown["label"]] == [tokens]
    assert [row[-2] for row in prompts] == [tokens]
    assert text(tab, "#result code") == str(run / "scale/best.cu")

    query = ["kb", "query", "--task", task_file, "--top", 8, "--json", *base]
    known = json.loads(call("landrace", *query))["insights"]
    assert known
    assert [row[0].split("\n")[0] for row in rows(tab, "#knowledge table")] == [
        insight["technique"] for insight in known
    ]
    assert all(insight["when"] in text(tab, "#knowledge") for insight in known)
    assert [row[1].startswith("unsure") for row in rows(tab, "#knowledge table")] == [
        None in (low, high) or low <= 1 <= high for low, high in (one["interval"] for one in known)
    ]
    assert_all_is_text(tab)

    (tmp_path / "knowledge").rename(tmp_path / "moved")
    tab.open(report_of(run))
    assert "is not on this machine" in text(tab, "#knowledge")
    assert not (tmp_path / "knowledge").exists()


def test_the_page_follows_a_run_from_its_first_worker_to_its_end(tab, tmp_path, task_file):
    run = tmp_path / "run"
    flags = ["--evals", 30, "--no-early-stop", "--knowledge", "none", "--local-workers", 0]
    with offering("run", task_file, "--out", run, "--dashboard", "--json", *flags) as (owner, url):
        tab.open(url)
        assert text(tab, "h1") == "No kernel has passed every check yet"
        with stand_ins(run, seconds_each=1000):
            tab.wait_for("document.querySelector('#workers .badge')?.textContent === 'busy'")
            assert rows(tab, "#workers table")[0][4] == "scale"
        tab.leave()
        owner.send_signal(signal.SIGINT)
        assert owner.wait() == 130
    with offering("resume", run, "--dashboard", "--json", *flags) as (owner, url):
        tab.open(url)
        with stand_ins(run):
            best = json.loads(owner.communicate()[0])["tasks"][0]["best"]
    tab.wait_for("document.querySelector('#pulse').textContent === 'disconnected'")
    assert "30 evaluations" in text(tab, "#result")
    assert texts(tab, ".candidate h3")[0].startswith(f"Candidate {best['id']}correctwinner")


def test_a_report_does_without_a_coordinator_that_is_suspended(tab, tmp_path, task_file):
    run = tmp_path / "run"
    flags = ["--out", run, "--dashboard", "--knowledge", "none", "--local-workers", 0]
    with offering("run", task_file, *flags) as (owner, _):
        assert any("waiting for a worker" in line for line in owner.stderr)
        owner.send_signal(signal.SIGSTOP)
        tab.open(report_of(run))
    tab.wait_for("document.querySelector('#workers').innerText.includes('no coordinator can be')")


def test_serve_shows_its_campaigns_and_no_other_folder(tab, tmp_path, task_file, campaign):
    served = tmp_path / "campaigns"
    with offering("serve", "--out", served, "--knowledge", "none") as (owner, url):
        with stand_ins(served):
            call("landrace", "submit", task_file, "--connect", served, "--evals", 3, "--wait")
            tab.open(url)
            tab.wait_for("document.querySelector('#campaigns .badge')?.textContent === 'finished'")
            assert rows(tab, "#campaigns")[0][:5] == ["1-scale", "finished", "1 of 1", "0", "3"]
            click(tab, "#campaigns a", "1-scale")
            tab.wait_for("document.querySelector('#result')?.innerText.includes('3 evaluations')")
        assert text(tab, "#result code") == str(served / "1-scale/scale/best.cu")
        for other in ("", "1-scale/../1-scale", str(campaign).replace(" ", "+")):
            assert ask(url, f"/data/run?run={other}")[0] == 404
        call("landrace", "submit", task_file, "--connect", served, "--evals", 3)
        tab.open(report_of("1", "--connect", served, "--out", tmp_path / "copy.html"))
        assert "2-scale" not in (tmp_path / "copy.html").read_text()
        assert "Not on file here" in text(tab, "#result")
        owner.send_signal(signal.SIGTERM)
        assert owner.wait() == 130


def test_the_server_only_reads_and_only_for_its_own_host(campaign, live):
    assert live.startswith("http://127.0.0.1:")
    status, body, headers = ask(live, "/data/run")
    shown = json.loads(call("landrace", "show", campaign, "--json"))
    elites = [task.pop("elites") for task in shown["tasks"]]
    assert (status, json.loads(body)) == (200, shown)
    assert json.loads(ask(live, "/data/elites/0")[1]) == elites[0]
    assert "default-src 'none'" in headers["Content-Security-Policy"]
    assert ask(live, "/data/run", If_None_Match=headers["ETag"])[0] == 304
    assert ask(live, Host="localhost:1")[0] == 200
    for path in ("/", "/data/run"):
        status, body, _ = ask(live, path, Host=f"site.test:{urlsplit(live).port}")
        assert (status, "level" in body) == (403, False)
        assert {ask(live, path, method)[0] for method in ("POST", "PUT", "DELETE")} == {405}
    keys = ["", "task", "task/5", "task/-1", "candidate/0/0", "candidate/0/7", "call/1", "../store"]
    assert {ask(live, f"/data/{key}")[0] for key in keys} == {404}
    assert ask(live, "/store/FORMAT")[0] == 404
    for wanted in ("bytes=0-3", "bytes=900000-", "bytes=0-1,4-900000"):
        assert ask(live, "/data/status", Range=wanted)[:2] == (200, "null")


@pytest.mark.parametrize("owner", ["dashboard", "run", "serve", "serve on loopback"])
def test_beyond_loopback_or_a_token_it_needs_the_token_over_tls(
    owner, tmp_path, task_file, campaign
):
    folder, token = tmp_path / "out", tmp_path / "token"
    anywhere = ["--dashboard-listen", "0.0.0.0:0", "--out", folder, "--knowledge", "none"]
    words = {
        "dashboard": [campaign, "--listen", "0.0.0.0:0", "--token-file", token],
        "run": [task_file, *anywhere, "--local-workers", 0],
        "serve": [*anywhere, "--listen", "127.0.0.1:0", "--token-file", token],
        "serve on loopback": [*anywhere[2:], "--listen", "127.0.0.1:0", "--token-file", token],
    }[owner]
    with offering(owner.split()[0], *words) as (_, url):
        assert url.startswith("https://")
        file = folder / ".coordinator/token" if owner == "run" else token
        assert file.stat().st_mode & 0o077 == 0
        secret = file.read_text().split()[0]
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE

        def status(**headers):
            return ask(url, "/data/site", context=context, **headers)[0]

        assert ask(url, context=context)[0] == status() == status(Authorization="Bearer no") == 401
        password = base64.b64encode(f"me:{secret}".encode()).decode()
        assert status(Authorization=f"Basic {password}") == 200
        assert status(Authorization=f"Bearer {secret}") == 200
        assert status(Authorization=f"Bearer {secret}", Host="site.test") == 403


def test_mistakes_are_refused_and_leave_nothing_behind(tmp_path, task_file, campaign, live):
    taken = urlsplit(live).netloc
    run = ["run", task_file, "--out", tmp_path / "run", "--local-workers", 0]
    for words, complaint in [
        ([*run, "--dashboard-listen", taken], f"cannot listen on {taken}: Address already in use"),
        ([*run, "--dashboard-listen", "8080"], "is not HOST:PORT"),
        ([*run, "--dashboard", "--slurm", "--detach"], "landrace dashboard DIR"),
        (["report", tmp_path], "holds no run"),
        (["dashboard", tmp_path / "run"], "holds no run"),
        (["report", campaign, "--out", tmp_path], "--out takes a file"),
        (["report", campaign, "--knowledge", tmp_path / "run"], "there is no folder"),
    ]:
        assert complaint in call("landrace", *words, status=2)
    assert list(tmp_path.iterdir()) == [task_file]
