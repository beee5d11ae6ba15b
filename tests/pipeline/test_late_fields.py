import pytest

import logkin
from logkin.pipeline import late_fields
from tests.logs import run
from tests.store.test_ingest import record

JSON = [*[record()] * 2000, record(cache="HIT"), *[record()] * 2000, record(edge="AMS")]
W3C = [
    "#Fields: date time c-ip cs-uri-stem sc-status",
    *["2026-03-02 10:00:00 192.0.2.9 / 200"] * 4001,
    "#Fields: date time c-ip cs-uri-stem sc-status cache",
    "2026-03-02 10:00:00 192.0.2.9 / 200 HIT",
]


@pytest.mark.parametrize("lines", [JSON, W3C], ids=["JSON", "W3C"])
@pytest.mark.many_cases
def test_a_late_field_is_a_column(write, lines, engine):
    assert logkin.count(write(*lines), by="cache", metrics="requests", **engine).rows() == [(None, 4001), ("HIT", 1)]


@pytest.mark.slow
def test_every_option_finds_a_late_field(write, tiny):
    log = write(*JSON)
    assert logkin.clean(log, fields="cache", where="cache = 'HIT' OR edge = 'AMS'").rows() == [("HIT",), (None,)]
    assert logkin.count(log, metrics="requests", exclude="cache=H*").item() == 4001
    assert "HIT" in logkin.report(log, panel="cache")["by_cache"]["cache"]


@pytest.mark.parametrize(
    "query",
    [
        "SELECT COUNT(cache) FROM hits",
        "SELECT COUNT(*) FROM hits WHERE cache = 'HIT'",
        "SELECT COUNT(h.cache) FROM hits h",
        "SELECT COUNT(*) AS n FROM hits GROUP BY cache ORDER BY n LIMIT 1",
        "SELECT 1 FROM hits ORDER BY cache LIMIT 1",
        "WITH some AS (SELECT * FROM hits) SELECT COUNT(edge) FROM some",
    ],
)
def test_sql_finds_a_late_field(write, query):
    assert logkin.sql(query, write(*JSON)).item() == 1


def test_a_pipe_loses_no_line_to_the_search():
    done = run("count", "-", "--by", "cache,edge", "--metrics", "requests", input="\n".join(JSON))
    assert done.stdout.split() == ["cache,edge,requests", ",,4000", "HIT,,1", ",AMS,1"]


def test_a_name_that_is_nowhere_is_unknown(write):
    with pytest.raises(logkin.UsageError, match=r"unknown column 'cach'\. Did you mean 'cache'"):
        logkin.count(write(*JSON), by="cach")


def test_known_columns_take_no_search(write, monkeypatch):
    monkeypatch.delattr(late_fields, "read_block")
    assert logkin.count(write(*JSON), by="status", where="path = '/'", metrics="requests").rows() == [(200, 4002)]
