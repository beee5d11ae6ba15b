import json
import re
from collections import Counter
from functools import partial

import duckdb
import openpyxl
import polars as pl
import pytest

import logkin
from logkin.columns import PUBLIC
from tests.logs import TIMED, hit, run, traffic

FENS_PAGES = {
    "/about": (5, 4),
    "/black-ip-list/": (2, 2),
    "/cassandra-clustor/": (3, 3),
    "/finance-rhive-repurchase/": (13, 9),
    "/hadoop-family-roadmap/": (13, 11),
    "/hadoop-hive-intro/": (14, 13),
    "/hadoop-mahout-roadmap/": (20, 16),
    "/hadoop-zookeeper-intro/": (6, 5),
}


@pytest.mark.parametrize("unique", [False, True])
@pytest.mark.parametrize("sort", [False, True])
@pytest.mark.many_cases
def test_clean_keeps_order_drops_repeats_and_sorts(write, engine, unique, sort):
    lines = list(traffic(2000))
    rows = [
        (match[1], match[2], int(match[3]))
        for match in map(re.compile(r"\S+ (\S+) .*GET (\S+) \S+ (\d+)").match, lines)
    ]
    rows = list(dict.fromkeys(rows)) if unique else rows
    table = logkin.clean(write(*lines), fields="ip,url,status", unique=unique, sort=sort, **engine)
    assert table.rows() == (sorted(rows) if sort else rows)


def test_count_orders_by_time_or_else_by_requests_then_key(write, engine):
    log = write(hit(url="/b", at=7200), hit(url="/c", at=7200), hit(url="/c", size=1, at=7200), hit(url="/a", size=900))

    def order(by, **options):
        return logkin.count(log, by=by, metrics="bytes", **options, **engine).to_series().to_list()

    assert order("url") == ["/c", "/a", "/b"]
    assert order("hour_of_day") == [10, 12]
    assert order("url", sort="bytes", limit=2) == ["/a", "/c"]
    assert order("url", sort="url:desc") == ["/c", "/b", "/a"]


def test_count_by_a_column_that_is_also_a_metric(write):
    assert logkin.count(write(hit(), hit()), by="bytes").rows() == [(100, 2, 1, 2, 1)]


def test_kpi_gives_the_published_tables(data, write):
    pages = write(b"\xef\xbb\xbf", *(url + "\r" for url in list(FENS_PAGES)[1:]), "")
    tables = logkin.kpi(data / "fens", page="/about", pages=pages)
    assert tables["pv"].rows() == [(url, views) for url, (views, _) in FENS_PAGES.items()]
    assert tables["ip"].rows() == [(url, ips) for url, (_, ips) in FENS_PAGES.items()]
    assert len(tables["time"]) == 25
    assert tables["time"].rows()[:3] == [("2013091806", 111), ("2013091807", 1003), ("2013091808", 2040)]
    assert {("blog.fens.me", 7561), ("www.baidu.com", 143)} <= set(tables["domain"].rows())
    assert tables["browser"]["requests"].sum() == 13_535


def test_kpi_writes_five_job_folders(write, tmp_path, engine):
    log = write(hit(url="/b", referrer="http://A.test:80/"), hit(url="/a"), hit(url="/a"), hit(status=404))
    logkin.kpi(log, output=f"{tmp_path}/out/", **engine)
    parts = {
        "pv": "/a\t2\n/b\t1\n",
        "ip": "/a\t1\n/b\t1\n",
        "time": "2026030210\t3\n",
        "browser": "Firefox\t3\n",
        "domain": "a.test\t1\n-\t2\n",
    }
    assert {path.relative_to(tmp_path / "out").as_posix(): path.read_text() for path in tmp_path.glob("out/*/*")} == {
        **{f"{name}/part-00000": text for name, text in parts.items()},
        **{f"{name}/_SUCCESS": "" for name in parts},
    }


def test_kpi_in_one_file(write, tmp_path):
    log = write(hit(url="/a"))
    assert run("kpi", log).stdout.splitlines()[:3] == ["table,key,value", "pv,/a,1", "ip,/a,1"]
    assert json.loads(run("kpi", log, "--format", "json").stdout)["ip"] == [{"url": "/a", "ips": 1}]
    run("kpi", log, "-o", tmp_path / "k.xlsx")
    assert openpyxl.load_workbook(tmp_path / "k.xlsx").sheetnames == ["pv", "ip", "time", "browser", "domain"]


@pytest.mark.parametrize(
    "query",
    [
        "SELECT COUNT(*) AS n FROM hits",
        "SELECT path, COUNT(DISTINCT ip) AS n, SUM(bytes) AS b FROM hits WHERE status < 400 "
        "GROUP BY path ORDER BY path",
        "SELECT kind, MAX(duration_ms) AS ms FROM hits WHERE day = '2026-03-03' AND NOT is_bot "
        "GROUP BY kind ORDER BY kind",
        "SELECT url FROM hits WHERE status = 404 LIMIT 7",
        "SELECT COUNT(*) AS n FROM hits WHERE path IN (SELECT path FROM hits WHERE status = 500 AND bytes < 500)",
        "WITH h AS (SELECT ip, status FROM hits) SELECT status FROM h WHERE status = 304 "
        "UNION ALL SELECT status FROM h WHERE status = 500",
    ],
)
@pytest.mark.many_cases
def test_sql_agrees_with_duckdb(write, tmp_path, tiny, query):
    log, table = write(*traffic(800)), tmp_path / "hits.parquet"
    logkin.clean(log, fields="ip,url,path,status,bytes,kind,duration_ms,day,is_bot", log_format=TIMED, output=table)
    expected = duckdb.sql(re.sub(r"\bhits\b", f"'{table}'", query)).fetchall()
    assert logkin.sql(query, log, log_format=TIMED).rows() == expected


def test_sql_reads_a_pipe_and_counts_its_rejects_once(write):
    query = "SELECT time FROM hits WHERE ip IN (SELECT ip FROM hits)"
    done = run("sql", query, "-", input=hit(at="02/Mar/2026:10:00:00 +0530") + "\nbad\n")
    assert done.stdout == "time\n2026-03-02T10:00:00+05:30\n"
    assert "rejected 1 of 2 lines" in done.stderr
    assert "Did you mean 'status'" in run("sql", "SELECT staus FROM hits", write(hit()), status=2).stderr


def test_scan_is_lazy_and_has_every_column(write):
    lines = list(traffic(300))
    hits = logkin.scan(log := write(*lines[:200]))
    write(*lines, name=log.name)
    assert dict(hits.group_by("host").len().collect().rows()) == Counter(line.split()[0] for line in lines)
    assert hits.filter(pl.col("status") == 500).head(2).collect().shape == (2, len(hits.collect_schema()))
    assert set(PUBLIC) <= set(hits.collect_schema())


def test_formats_shows_each_file_field_by_field(write, tmp_path):
    write(hit(url="/a"), "bad", name="access.log")
    write("2026-03-02 INFO started", name="app.log")
    shown = run("formats", tmp_path).stdout
    assert "access.log: combined, reads 50% of 2 sampled lines" in shown
    assert re.search(r"\n  url +/a\n", shown)
    assert re.search(r"app\.log: not read\n(.*\n)+  The closest format, \w+, stops at character", shown)


def test_an_unknown_keyword_is_refused(write):
    with pytest.raises(logkin.UsageError, match="Did you mean 'since'"):
        logkin.count(write(hit()), sinse="7d")


@pytest.mark.parametrize(
    "by", ["is_bot,url", "kind,time", "day,referrer,bytes", "weekday,duration_ms,ip", "query,time"]
)
@pytest.mark.parametrize("limit", [0, 3, 40])
@pytest.mark.many_cases
def test_a_limit_gives_the_head_of_the_whole_table(write, by, limit):
    log = write(*traffic(1200))
    for sort in (None, by.partition(",")[0] + ":desc"):
        count = partial(logkin.count, log, by=by, metrics="requests", sort=sort, log_format=TIMED)
        assert count(limit=limit).rows() == count().head(limit).rows()


def test_sql_fails_like_other_jobs(write, tmp_path):
    done = run("sql", "SELECT COUNT(*) FROM hits", write(hit(), "bad"), "--strict", "-o", tmp_path / "o.csv", status=1)
    assert done.stderr.startswith("Error: --strict stops at")
    assert not (tmp_path / "o.csv").exists()
