from random import Random

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import logkin
from logkin.engines import memory
from logkin.files import blocks
from logkin.metrics.top import first_rows
from tests.logs import IPHONE, TIMED, hit, traffic
from tests.metrics import reference
from tests.metrics.reference import EVERY_METRIC

FIELDS = [
    "time,day,host,ip,user_agent,method,url,path,kind,status,bytes,duration_ms",
    "is_bot,bot_reason,is_page_view,logs_agent",
]


def assert_counted_as_defined(table, hits, by, **where):
    expected = reference.count(hits.to_dicts(), by, **where)
    found = {tuple(row.pop(name) for name in by): row for row in table.to_dicts()}
    for figures in expected.values():
        figures.update(
            {name: pytest.approx(figures[name], rel=0.01) for name in figures if name.endswith("_ms") and figures[name]}
        )
    assert found == expected


@pytest.mark.parametrize("by", [[], ["path"], ["host", "day"]], ids=str)
@pytest.mark.many_cases
def test_every_metric_follows_its_definition(write, engine, by):
    log = write(*traffic(2500))
    table = logkin.count(log, by=by, **EVERY_METRIC, log_format=TIMED, **engine)
    assert_counted_as_defined(table, logkin.clean(log, fields=FIELDS, log_format=TIMED), by)


@pytest.mark.many_cases
def test_visits_are_formed_before_where(write, engine):
    log = write(*traffic(2500))
    table = logkin.count(log, **EVERY_METRIC, where="path = '/a'", log_format=TIMED, **engine)
    hits = logkin.clean(log, fields=FIELDS, log_format=TIMED)
    assert_counted_as_defined(table, hits, [], where=lambda hit: hit["path"] == "/a")


@pytest.mark.parametrize(
    "name", ["fens/access.log.10", "elastic-examples/apache_logs", "apache-2025/apache_access.log"]
)
@pytest.mark.many_cases
def test_real_logs_shuffled_and_split_across_files(data, write, name):
    lines = (data / name).read_bytes().splitlines(keepends=True)
    Random(1).shuffle(lines)
    table = logkin.count([write(*lines[start::3]) for start in range(3)], by="path", **EVERY_METRIC)
    assert_counted_as_defined(table, logkin.clean(data / name, fields=FIELDS), ["path"])


def test_an_address_that_returns_counts_once(write):
    log = write(hit(ip="192.0.2.1", url="/a"), hit(ip="192.0.2.1", url="/a"), hit(ip="192.0.2.2", url="/a"))
    assert logkin.count(log, by="url", metrics=["requests", "ips"]).rows() == [("/a", 3, 2)]


def test_a_visit_ends_after_thirty_minutes_and_at_midnight(write):
    log = write(hit(at=0), hit(at=1800), hit(at=3601), hit(at=3601, agent=IPHONE), hit(at=50399), hit(at=50400))
    assert logkin.count(log, metrics="visitors,visits,bounces").row(0) == (3, 5, 4)


def test_what_is_a_page_view(write):
    views = [hit(status=200), hit(status=204), hit(status=304)]
    others = [hit(status=206), hit(status=301), hit(method="HEAD"), hit(url="/a.js"), hit(agent="curl/8")]
    assert logkin.clean(write(*views, *others), fields="is_page_view").to_series().to_list() == [True] * 3 + [False] * 5


@given(st.integers(0, 999), st.integers(500, 30_000), st.integers(15_000, 100_000))
@settings(max_examples=8)
@pytest.mark.slow
def test_block_size_and_partition_count_never_change_a_result(write, monkeypatch, seed, block_size, stage):
    log = write(*traffic(300, seed))

    def results():
        options = {"log_format": TIMED}
        return [
            logkin.count(log, by="route,channel", **EVERY_METRIC, **options).rows(),
            logkin.clean(log, fields="ip,path", unique=True, **options).rows(),
            logkin.clean(log, sort=True, **options).rows(),
            logkin.clean(log, fields="path,referrer", sort=True, unique=True, **options).rows(),
        ]

    whole = results()
    with monkeypatch.context() as patch:
        patch.setattr(blocks, "BLOCK_SIZE", block_size)
        patch.setattr(memory, "LARGEST_BUFFER", stage)
        assert results() == whole


def test_page_views_of_one_second_are_ordered_alike_in_every_job(write):
    """Neither the order of the lines nor the columns that a job happens to read decide where a visit starts."""
    lines = [hit(status=304, referrer="http://a.test/"), hit(status=200, referrer="http://b.test/", user="ana")]
    for log in (write(*lines), write(*reversed(lines))):
        assert logkin.count(log, by="status", metrics="entries", sort="status").rows() == [(200, 0), (304, 1)]
    lines = [hit(user="bo"), hit(user="ana")]
    one, other = (logkin.count(write(*some), by="remote_user", metrics="entries") for some in (lines, lines[::-1]))
    assert one.rows() == other.rows()
    assert sorted(one["entries"]) == [0, 1]


@given(st.integers(0, 999))
@settings(max_examples=10)
@pytest.mark.slow
def test_a_tie_goes_to_the_same_page_view_whatever_the_query(write, seed):
    random = Random(seed)
    layout = '%h %l %u %t "%r" %>s %b "%{Referer}i" "%{User-Agent}i" %{ms}T %{cache}o'
    lines = [
        f"{hit(ip=f'192.0.2.{number // 4}', user=random.choice('abc'), referrer=f'http://a.test/{random.randrange(3)}')}"
        f" {random.randrange(3)} {random.choice(['HIT', 'MISS'])}"
        for number in range(80)
    ]
    log, columns = write(*lines), ["remote_user", "cache", "referrer", "duration_ms", "path"]
    entries = logkin.count(log, by=["ip", *columns], metrics="entries", log_format=layout).filter(entries=1)
    assert len(entries) == 20
    for by in ([name] for name in columns):
        found = logkin.count(log, by=["ip", *by], metrics="entries", log_format=layout).filter(entries=1)
        assert sorted(found.rows()) == sorted(entries.select("ip", *by, "entries").rows())
    chosen = logkin.count(log, by="ip", where="remote_user = 'a'", metrics="entries", log_format=layout)
    assert sorted(chosen.filter(entries=1)["ip"]) == sorted(entries.filter(remote_user="a")["ip"])


@given(
    st.lists(st.tuples(st.sampled_from([None, 1, 2, 3]), st.sampled_from([None, *"abcdefgh"]), st.integers(0, 40))),
    st.integers(0, 5),
    st.lists(st.booleans(), min_size=3, max_size=3),
)
def test_the_first_rows_are_those_of_a_full_sort(rows, limit, descending):
    table = pl.DataFrame(rows * 9, {"a": pl.Int64, "b": pl.String, "c": pl.Int64}, orient="row")
    found = first_rows(dict(zip("abc", descending, strict=True)), limit, table)
    assert found.rows() == table.sort("a", "b", "c", descending=descending, nulls_last=True).head(limit).rows()


def test_a_log_without_page_views_or_assets(write, engine):
    log = write(*(hit(ip=f"192.0.2.{n % 50}", agent=f"curl/{n % 47}", status=200 + n % 2 * 204) for n in range(200)))
    table = logkin.count(log, metrics="ips,visitors,confirmed_visitors,visits", where="status = 404", **engine)
    assert table.rows() == [(25, 0, 0, 0)]


@given(st.integers(0, 10**6))
@settings(max_examples=25)
@pytest.mark.slow
def test_random_queries_on_lopsided_logs_follow_the_definitions(write, seed):
    """Each column has one value, a few, or one for each line, and the condition may leave nothing."""
    random = Random(seed)
    lines, spread = random.choice([1, 30, 300]), lambda: random.choice([1, 3, 1000])
    ips, urls, agents, seconds = spread(), spread(), spread(), spread()
    browsers, ending = (
        random.choice([[IPHONE], ["curl"], [IPHONE, "curl"]]),
        random.choice([[""], [".js"], ["", ".js"]]),
    )
    log = write(
        *(
            hit(
                ip=f"2001:db8::{random.randrange(ips) + 1}",
                url=f"/{random.randrange(urls)}{random.choice(ending)}",
                agent=f"{random.choice(browsers)} {random.randrange(agents)}",
                at=random.randrange(seconds) * 700,
            )
            for _ in range(lines)
        )
    )
    by, path = (
        random.sample(["path", "ip", "day", "user_agent", "host"], random.randint(1, 3)),
        random.choice(["/0", "/"]),
    )
    table = logkin.count(log, by=by, **EVERY_METRIC, where=f"path > '{path}' AND path < '/5'")
    assert_counted_as_defined(table, logkin.clean(log, fields=FIELDS), by, where=lambda hit: path < hit["path"] < "/5")
