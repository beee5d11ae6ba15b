from collections import Counter
from random import Random

import polars as pl
import pytest
from logkin.categories import new_categorical, plain
from logkin.engines.packing import pack, unpack

from logkin.engines import scratch
from logkin.engines.dataset import hash_rows
from logkin.engines.local import local_engine


def test_a_route_depends_on_values_and_not_on_codes():
    one, other = (pl.DataFrame({"a": list(text)}).cast(new_categorical()) for text in ("xyz", "zyx"))
    assert hash_rows(one, ["a"]).to_list() == hash_rows(other, ["a"]).reverse().to_list()


@pytest.mark.parametrize("length", [0, 1, 4])
def test_packing_keeps_values_and_types(length):
    frame = pl.DataFrame(
        {
            "small": [1, None, -128, 127],
            "large": [2**62, 0, -(2**62), None],
            "empty": pl.Series([None] * 4, dtype=pl.Float64),
            "text": ["a", None, "", "é"],
            "coded": pl.Series([None, "b", "a", "b"], dtype=new_categorical()),
            "list": [[1], [], None, [2, 3]],
        }
    ).head(length)
    again = plain(unpack(pack(frame)))
    assert (again.schema, again.rows()) == (plain(frame).schema, frame.rows())


@pytest.mark.parametrize("memory", [4_000, 20_000, 60_000, 10**7])
def test_a_shuffle_keeps_every_row_whether_or_not_the_lasting_mappings_fill_up(monkeypatch, memory):
    monkeypatch.setattr(scratch, "MEMORY", memory)
    random = Random(memory)
    # `grows` starts with one value, and `path` never stops gaining them.
    rows = [
        (f"k{random.randrange(90)}", random.choice([None, f"/{random.randrange(n + 1)}"]), str(n * (n > 1500)), "GET")
        for n in range(3000)
    ]
    frames = pl.DataFrame(rows, dict.fromkeys(["key", "path", "grows", "few"], pl.String), orient="row").iter_slices(50)
    with local_engine() as engine:
        items = engine.items([{"rows": frame} for frame in frames])
        partitions = items.shuffle(lambda _: lambda _, some: hash_rows(some, ["key"]), ["path", "grows"])
        for _ in range(2):
            found = [tables["rows"] for tables in partitions]
            assert Counter(row for frame in found for row in frame.rows()) == Counter(rows)
            assert sum(frame["key"].n_unique() for frame in found) == 90
        assert (len(found) > 1) == (memory < 10**7)
