"""What only Python can ask for: expressions, own frames, a notebook, and other processes."""

import os
import pickle
import subprocess
import sys
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import polars as pl
import pytest

import logkin
from bench import weblog
from tests.logs import hit

PARIS = ZoneInfo("Europe/Paris")


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    path = tmp_path_factory.mktemp("api") / "access.log"
    weblog.write(weblog.hits(2000), weblog.combined(), path)
    return path


@pytest.mark.parametrize(
    "test",
    [
        pl.col("is_bot"),
        (pl.col("status") >= 400) | pl.col("path").str.starts_with("/shop"),
        pl.col("kind").is_in(["page", "feed"]) & (pl.col("time").dt.hour() == 14),
        pl.col("time") >= datetime(2026, 3, 20, 12, tzinfo=PARIS),
    ],
)
@pytest.mark.many_cases
def test_an_expression_chooses_what_a_filter_on_the_frame_does(log, test):
    fields = ["time", "path", "status", "kind", "is_bot"]
    expected = logkin.clean(log, fields=fields, tz="Europe/Paris").filter(test)
    assert 0 < len(expected) < 2000
    assert logkin.clean(log, fields=fields, tz="Europe/Paris", where=test).equals(expected)


@pytest.mark.many_cases
def test_an_expression_works_on_every_engine(log, engine):
    test, sql = pl.col("status") >= 400, "status >= 400"
    assert logkin.count(log, by="path", where=test, **engine).equals(logkin.count(log, by="path", where=sql))


def test_the_report_sql_and_explain_take_an_expression(log, write, capsys):
    test, sql = pl.col("status") >= 400, "status >= 400"
    assert logkin.report(log, where=test)["totals"].equals(logkin.report(log, where=sql)["totals"])
    assert logkin.sql("SELECT ip FROM hits", log, where=test).equals(logkin.clean(log, fields="ip", where=sql))
    calm = [hit(ip=f"192.0.2.{second % 200}", at=second) for second in range(0, 14_400, 4)]
    flooded = write(*calm, *(hit(ip="198.51.100.7", at=7200 + number // 2, status=404) for number in range(1200)))
    for where, is_shown in [(pl.col("status") > 0, True), (~test, False)]:
        logkin.explain(flooded, where=where, output="-", format="table")
        assert ("rose" in capsys.readouterr().out) == is_shown


def test_none_stands_for_the_default():
    graph = {"a": ["c"], "b": ["c"]}
    assert logkin.friends.pairs(graph, min=None, max_pairs=None).rows() == [("a", "b", 1, ["c"])]


@pytest.mark.parametrize(
    ("test", "words"),
    [
        (pl.col("bytes") > pl.col("bytes").mean(), "one row at a time"),
        (pl.col("ip").is_first_distinct(), "one row at a time"),
        (pl.len().over("ip") > 1, "one row at a time"),
        (pl.col("path").map_elements(len, return_dtype=pl.Int64) > 1, "Python functions"),
        (pl.col("statsu") > 1, "Did you mean 'status'"),
        (pl.col("bytes") + 1, "true or false"),
        (pl.all().is_null(), "name each"),
        (pl.any_horizontal(pl.selectors.boolean()), "name each"),
    ],
)
def test_an_expression_that_is_no_condition_on_a_row_is_refused(log, test, words):
    with pytest.raises(logkin.UsageError, match=words):
        logkin.count(log, where=test)


def test_sql_joins_the_callers_frames(write):
    log = write(hit(url="/a"), hit(url="/b"), hit(url="/a"), hit(url="/c"))
    owners = pl.DataFrame({"path": ["/a", "/b"], "kind": ["shop", "blog"], "country": ["FR", "DE"]})
    query = "SELECT o.kind, o.country, COUNT(*) AS n FROM hits JOIN owners o ON hits.path = o.path {} GROUP BY 1, 2"
    assert logkin.sql(query.format(""), log, tables={"owners": owners}).rows() == [("blog", "DE", 1), ("shop", "FR", 2)]
    assert len(logkin.sql(query.format("WHERE o.kind = 'shop'"), log, tables={"owners": owners.lazy()})) == 1
    for tables in ({"hits": owners}, {"owners": [1]}, owners):
        with pytest.raises(logkin.UsageError, match=r"hits|no frame|by name"):
            logkin.sql(query.format(""), log, tables=tables)


def test_the_times_of_the_callers_frames_are_instants_or_the_runs_clocks(log):
    query = "SELECT COUNT(*) FROM hits CROSS JOIN deploys WHERE time >= started"
    expected = logkin.count(log, since="2026-03-20T12:00Z")["requests"].item()
    for started in (datetime(2026, 3, 20, 12, tzinfo=UTC), datetime(2026, 3, 20, 17, 30)):
        deploys = pl.DataFrame({"started": [started]})
        assert logkin.sql(query, log, tables={"deploys": deploys}, tz="+05:30").item() == expected


def test_a_report_shows_itself_and_logged_text_stays_text(write):
    report = logkin.report(write(hit(url="/<script>alert(1)</script>"), hit(url="/b")), panel="method")
    page = report._repr_html_()
    assert "/&lt;script&gt;" in page and "<script" not in page
    for text in (page, repr(report), repr(pickle.loads(pickle.dumps(report)))):
        assert "Traffic by" in text and "By method" in text and "\x1b" not in text
    assert isinstance(report, dict) and report["totals"]["requests"].item() == 2


POOL = """
import multiprocessing, sys
import logkin, polars

def requests(log):
    return logkin.count(log)["requests"].item()

if __name__ == "__main__":
    log, method, before = sys.argv[1:]
    exec(before)
    with multiprocessing.get_context(method).Pool(1) as pool:
        try:
            print(pool.apply_async(requests, [log]).get(60))
        except logkin.LogkinError as error:
            print(error)
"""


@pytest.mark.skipif(not os.path.isdir("/proc/self/task"), reason="needs Linux")
@pytest.mark.parametrize(
    ("method", "before", "words"),
    [
        ("fork", "", "1\n"),
        ("spawn", "requests(log)", "1\n"),
        ("fork", "requests(log)", 'get_context("spawn")'),
        ("fork", "polars.select(polars.int_range(9).sum())", 'get_context("spawn")'),
    ],
)
@pytest.mark.many_cases
def test_a_pool_of_processes_works_or_names_the_remedy(write, method, before, words):
    done = subprocess.run([sys.executable, write(POOL), write(hit()), method, before], capture_output=True, text=True)
    assert words in done.stdout, done.stderr
