import gc
import weakref
from collections import Counter
from random import Random

import numpy as np
import polars as pl
import pytest

import logkin
from logkin.engines.local import local_engine
from logkin.engines.merge_sort import Order
from logkin.engines.scratch import Scratch
from logkin.engines.shuffle import shuffle
from logkin.hits import Coded, Hits
from logkin.hits.groups import hash_rows
from tests.logs import TIMED, hit, traffic

SCHEMA = dict.fromkeys(["key", "path"], pl.String)


def frames(seed):
    random = Random(seed)
    rows = [(f"k{random.randrange(90)}", random.choice([None, f"/{random.randrange(n + 1)}"])) for n in range(3000)]
    return rows, list(pl.DataFrame(rows, SCHEMA, orient="row").iter_slices(100))


@pytest.mark.parametrize("stage", [4_000, 60_000, 10**7])
def test_a_shuffle_keeps_every_row_and_returns_the_notes(stage):
    rows, pieces = frames(stage)
    with local_engine(stage) as engine:
        items = engine.items([({"rows": Hits.of(frame)}, number) for number, frame in enumerate(pieces)])
        partitions, notes = shuffle(engine, items, lambda _, some: hash_rows(some, ["key"], 1))
        found = [tables["rows"].frame() for tables in partitions]
    assert Counter(row for frame in found for row in frame.rows()) == Counter(rows)
    assert sum(frame["key"].n_unique() for frame in found) == 90
    assert notes == list(range(30))
    assert (len(found) > 1) == (stage < 10**7)


@pytest.mark.parametrize("stage", [4_000, 30_000, 10**7])
def test_tables_that_are_shuffled_apart_are_split_only_if_they_are_large(stage):
    rows, pieces = frames(stage)
    items = [({"large": Hits.of(frame), "small": Hits.of(frame.head(1))}, None) for frame in pieces]
    with local_engine(stage) as engine:
        partitions = list(shuffle(engine, engine.items(items), lambda _, some: hash_rows(some, ["key"], 1), str)[0])
    large, small = ([tables[name].frame() for tables in partitions if name in tables] for name in ("large", "small"))
    assert Counter(pl.concat(large).rows()) == Counter(rows)
    assert sum(frame["key"].n_unique() for frame in large) == 90
    assert (len(large) > 1) == (stage < 10**7)
    assert [frame.rows() for frame in small] == [rows[::100]]


@pytest.mark.parametrize("stage", [4_000, 10**7])
def test_kept_and_sorted_rows_can_be_read_twice(stage):
    rows, pieces = frames(stage)
    with local_engine(stage) as engine:
        kept, _ = engine.items((frame, None) for frame in pieces).keep()
        ordered, sizes = kept.map(lambda frame: (frame.drop_nulls(), len(frame))).sort(Order(list(SCHEMA), [False] * 2))
        for _ in range(2):
            assert pl.concat(kept).rows() == rows
            assert pl.concat(ordered).rows() == sorted(row for row in rows if row[1])
    assert sizes == [100] * 30


@pytest.mark.slow
def test_a_job_past_its_memory_uses_the_disk_and_gives_the_same_result(write, monkeypatch):
    log = write(
        "".join(f"{hit(ip=f'10.{n % 200}.{n % 251}.1', url=f'/{n}' + 'x' * 1000)}\n" for n in range(60_000)).encode()
    )
    puts, put = [], Scratch.put
    monkeypatch.setattr(Scratch, "put", lambda *arguments: puts.append(1) or put(*arguments))
    whole = logkin.count(log, by="url", metrics="requests,ips,visits")
    assert not puts
    assert logkin.count(log, by="url", metrics="requests,ips,visits", memory="250MB").equals(whole)
    assert puts


@pytest.mark.slow
def test_no_partition_waits_for_the_garbage_collector(write, tiny):
    """The command seldom runs it, so a cycle through a table would keep every partition in memory."""
    log = write(*traffic(2500))
    gc.collect()
    gc.disable()
    try:
        logkin.report(log, log_format=TIMED)
        gc.set_debug(gc.DEBUG_SAVEALL)
        gc.collect()
        assert [one for one in gc.garbage if isinstance(one, Coded)] == []
    finally:
        gc.set_debug(0)
        gc.garbage.clear()
        gc.enable()


@pytest.mark.parametrize(("is_one_of_many", "expected"), [(True, [0, 0, 0]), (False, [0, 1, 0])])
def test_the_first_of_many_results_leaves_memory_before_the_next_item_is_loaded(is_one_of_many, expected):
    results, held = [], []

    def items():
        for number in range(3):
            held.append(sum(result() is not None for result in results))
            yield number

    def step(number):
        results.append(weakref.ref(result := np.full(1000, number)))
        return result, is_one_of_many

    with local_engine(1000) as engine:
        kept, _ = engine.items(items()).keep_each(step, is_one_of_many=bool)
        assert ([result.sum() for result in kept], held) == ([0, 1000, 2000], expected)
