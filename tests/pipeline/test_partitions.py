"""However a log is cut into partitions, its results are those of the whole."""

import tracemalloc
from random import Random

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import logkin
from logkin.columns import column
from logkin.columns.column import Rules
from logkin.columns.time import MINUTE_NUMBER
from logkin.engines import memory
from logkin.engines.local import local_engine
from logkin.files import blocks
from logkin.hits import Coded, Hits
from logkin.metrics import rankings
from logkin.pipeline import days
from logkin.times.zones import Zone
from tests.logs import TIMED, hit, traffic
from tests.metrics.reference import EVERY_METRIC
from tests.metrics.test_metrics import FIELDS, assert_counted_as_defined


def random_cuts(random):
    """In place of `runs_of_days`: a day joins the run before it, starts one, or is split by address."""

    def runs_of_days(sizes, *_):
        places = []
        for _ in sizes:
            number = places[-1].stop if places else 0
            joins = places and len(places[-1]) == 1 and random.random() < 0.4
            places.append(places[-1] if joins else range(number, number + random.choice([1, 1, 2, 5])))
        return places

    return runs_of_days


@given(st.integers(0, 999), st.booleans(), st.sampled_from([[], ["path"], ["host", "day"], ["ip"]]))
@settings(max_examples=8)
@pytest.mark.slow
def test_every_metric_is_the_same_wherever_days_and_addresses_are_cut(write, monkeypatch, seed, is_in_order, by):
    lines = sorted(traffic(900, seed, days=6), key=lambda line: line.split("[")[1] if is_in_order else "")
    log, options = write(*lines), {"log_format": TIMED, "tz": "Asia/Kolkata"}
    with monkeypatch.context() as patch:
        patch.setattr(blocks, "BLOCK_SIZE", 30_000)
        patch.setattr(memory, "LARGEST_BUFFER", 15_000)
        patch.setattr(days, "runs_of_days", cuts := Spy(random_cuts(Random(seed))))
        table = logkin.count(log, by=by, **EVERY_METRIC, **options)
    assert cuts.calls == 1
    assert_counted_as_defined(table, logkin.clean(log, fields=FIELDS, **options), by)


class Spy:
    def __init__(self, function):
        self.function, self.calls = function, 0

    def __call__(self, *arguments):
        self.calls += 1
        return self.function(*arguments)


def test_a_run_of_days_is_as_large_as_fits_and_only_a_day_that_is_too_large_is_split():
    places = days.runs_of_days([40, 40, 40, 250, 10, 10], range(6), 100)
    assert [list(one) for one in places] == [[0], [0], [1], [2, 3, 4], [5], [5]]


@pytest.mark.parametrize("steepness", [0, 0.5, 2], ids=["all about equal", "a long tail", "a few favourites"])
def test_a_ranking_finds_the_pages_that_lead_on_no_single_day(write, monkeypatch, tiny, steepness):
    """Each day has three pages of its own, and /steady is behind them on every day."""
    random, pages = Random(1), range(1, 60)
    views = [
        (day, url)
        for day in range(8)
        for url in [
            *[f"/news/{day}/{n}" for n in range(3)] * 12,
            *["/steady"] * 8,
            *(f"/{n}" for n in random.choices(pages, [n**-steepness for n in pages], k=150)),
        ]
    ]
    log = write(*(hit(f"192.0.2.{n % 97}", url, day * 86400 + n) for n, (day, url) in enumerate(views)))
    whole = logkin.count(log, by="path", metrics="requests,ips")
    assert "/steady" in whole["path"].head(4)
    for leaders in (2, 4, 10, 1000):
        monkeypatch.setattr(rankings, "_leader_count", lambda _, leaders=leaders: leaders)
        assert logkin.count(log, by="path", metrics="requests,ips", limit=4).equals(whole.head(4))


@pytest.mark.parametrize("zone", ["-05:00", "+05:37"])
def test_a_table_that_has_only_days_is_cut_by_those(write, request, zone):
    log, options = write(*traffic(1500, days=6)), {"log_format": TIMED, "tz": zone, "keep_copies": True}
    table = logkin.clean(log, fields="day,ip,user_agent,url,method,status", **options)
    whole = logkin.count([table, log], metrics="requests,visitors", **options)
    request.getfixturevalue("tiny")
    assert logkin.count([table, log], metrics="requests,visitors", **options).equals(whole)


def test_the_page_is_the_same_file(write, tmp_path, request):
    """The rows past a panel's top come from each day's ranking."""
    log, options = write(*traffic(2500, days=6)), {"log_format": TIMED}
    logkin.report(log, output=tmp_path / "whole.html", **options)
    request.getfixturevalue("tiny")
    logkin.report(log, output=tmp_path / "cut.html", **options)
    assert (tmp_path / "cut.html").read_text() == (tmp_path / "whole.html").read_text()


def test_the_rest_of_a_batch_waits_on_disk_while_the_first_partition_is_finished():
    rows, rules, minute = 3_000_000, Rules(Zone.parse("UTC")), MINUTE_NUMBER

    def batch(number):
        codes = np.repeat(np.arange(2, dtype=np.uint32), [rows // 3, rows - rows // 3])
        return number, Hits({minute: Coded(pl.Series([0, 1440], dtype=column(minute).dtype), codes)}, rows)

    sizes = days.sizes_by_time(batch(0)[1])
    cuts = days.cuts_for({0: sizes, 1: sizes.clear()}, int(sizes["size"].sum() * 0.7), rules)
    with local_engine(1_000_000) as engine:
        tracemalloc.start()
        partitions = iter(days.in_runs_of_days(engine.items(map(batch, [0])), cuts, rules))
        [first] = next(partitions)
        held = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
        assert [len(first), *(len(hits) for [hits] in partitions)] == [1_000_000, 2_000_000]
    assert held < 6_000_000  # the first day's codes take 4 MB, and the second's 8
