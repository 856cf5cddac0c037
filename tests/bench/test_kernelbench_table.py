import pytest

from table import Table, summarise, summarise_level


def made_up_row(problem, ms, **more):
    times = {"eager_ms": 8.0, "compile_ms": 4.0, "landrace_ms": ms, "search_s": 1.0}
    facts = {"track": "default", "verdict": "correct", "class": "matmul", "collapsed": "no"}
    return {"problem": f"level2/{problem}_made_up"} | times | facts | more


ROWS = [
    made_up_row(9, 2.0),
    made_up_row(12, 8.0),
    made_up_row(18, 0.5, collapsed="yes"),
    made_up_row(80, 0.001),
    made_up_row(4, 0.001, verdict="wrong: a number differs"),
]


def test_means_count_the_slow_but_not_the_wrong_or_the_constant():
    level = summarise_level(ROWS)
    assert level["geometric_mean"] == pytest.approx(2)
    assert level["without_collapsed"] == pytest.approx(1)
    assert level["not_developed_on"] == pytest.approx(2)
    assert level["fast_p"]["0.97"] == 0.5
    assert next(iter(level["worst"])) == "level2/12_made_up"
    assert summarise(ROWS, 5)["failed"] == ["level2/4_made_up"]


def test_a_table_goes_on_from_its_files(tmp_path):
    Table(tmp_path, "all", "h100").add(ROWS)
    rows = Table(tmp_path, "all", "h100").of([row["problem"] for row in ROWS], "default")
    assert summarise_level(rows) == summarise_level(ROWS)
    assert (tmp_path / "kernelbench-h100.csv").read_text().splitlines()[0] == (
        "problem,track,verdict,eager_ms,compile_ms,landrace_ms,search_s,total_s,evaluations,"
        "engine,kernelbench_pass"
    )
