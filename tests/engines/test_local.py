from collections import Counter
from random import Random

import polars as pl
import pytest

from logkin import UsageError
from logkin.engines.local import local_engine
from logkin.engines.memory import stage_size
from logkin.engines.sorting import Order
from logkin.hits import Hits
from logkin.hits.grouping import hash_rows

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
        partitions, notes = items.shuffle(lambda _, some: hash_rows(some, ["key"], 1))
        for _ in range(2):
            found = [tables["rows"].frame() for tables in partitions]
            assert Counter(row for frame in found for row in frame.rows()) == Counter(rows)
            assert sum(frame["key"].n_unique() for frame in found) == 90
    assert notes == list(range(30))
    assert (len(found) > 1) == (stage < 10**7)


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


def test_memory_is_written_as_people_write_it():
    assert stage_size("2GB") == stage_size("2 g") == stage_size("2000mb") == stage_size(2 * 10**9) == stage_size(None)
    assert stage_size("1GiB") == stage_size(2**30) > stage_size("1GB") > stage_size("0.5GB") > stage_size("1MB") > 0
    for wrong in ("0", "-1GB", "2 gigs", ""):
        with pytest.raises(UsageError, match="500MB"):
            stage_size(wrong)
