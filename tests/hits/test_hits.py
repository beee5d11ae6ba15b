import pickle
import sys
from collections import Counter
from datetime import UTC, date, datetime

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from logkin.engines.memory import buffer_size, size_of
from logkin.hits import Coded, Hits, arrays, concat
from logkin.hits.arrays import constant_codes, count_distinct, nth_largest, numbered
from logkin.hits.dictionary import Dictionary, encode
from logkin.hits.groups import Groups, group, hash_rows, per_value, places_in
from logkin.kernels import hash_table
from logkin.log_formats.builtin import BUILTIN
from logkin.parsing import reader, scanner
from logkin.parsing.parse import Dialect
from logkin.parsing.tasks import Block, LogLines
from logkin.pipeline.load import PARTITION_SIZE
from tests.logs import hit

KINDS = {
    "text": (pl.String, ["", "a", "b", "é\n", "x" * 40, "x" * 41]),
    "small": (pl.Int16, [-3, 0, 200, 404]),
    "large": (pl.Int64, [-(2**62), 0, 1, 2**62]),
    "real": (pl.Float64, [0.0, 0.5, 1e300]),
    "flag": (pl.Boolean, [True, False]),
    "day": (pl.Date, [date(2026, 3, 1), date(2026, 3, 3)]),
    "time": (pl.Datetime("us", "UTC"), [datetime(2026, 3, 1, tzinfo=UTC), datetime(1970, 1, 1, tzinfo=UTC)]),
    "kind": (pl.Enum(["a", "b", "c"]), ["a", "c"]),
}
SCHEMA = {name: dtype for name, (dtype, _) in KINDS.items()}
ROWS = st.lists(st.tuples(*(st.sampled_from([None, *values]) for _, values in KINDS.values())), max_size=12)
FRAMES = st.builds(
    lambda rows, times: pl.DataFrame(rows * times, SCHEMA, orient="row"), ROWS, st.sampled_from([1, 150])
)
NAMES = st.lists(st.sampled_from([*KINDS]), min_size=1, max_size=5, unique=True)


@given(FRAMES, FRAMES)
def test_hits_keep_their_values_and_types_when_joined_cut_and_pickled(one, other):
    both, hits = pl.concat([one, other]), concat([Hits.of(one), Hits.of(other)])
    some = pickle.loads(pickle.dumps(hits.take(numbered(len(hits))[::2].copy()))).frame()
    assert (some.schema, some.rows()) == (both.schema, both.rows()[::2])


@given(FRAMES, NAMES)
def test_groups_are_the_rows_that_are_equal(frame, names):
    hits = Hits.of(frame).select(names)
    groups = group(hits.columns.values(), len(hits))
    found = zip(hits.take(groups.examples).frame().rows(), groups.counts[groups.used].tolist(), strict=True)
    assert Counter(found) == Counter(Counter(frame.select(names).rows()).items())


@given(FRAMES, NAMES)
def test_a_rule_on_dictionaries_gives_what_it_gives_on_rows(frame, names):
    def rule(values):
        return values.select(all=pl.concat_str(pl.all().cast(pl.String).fill_null("-")))

    assert (
        per_value(Hits.of(frame).select(names), rule)["all"].series().to_list()
        == rule(frame[:, names])["all"].to_list()
    )


@given(FRAMES, NAMES)
def test_a_hit_finds_the_row_with_its_values(frame, names):
    rows = frame.select(names).unique(maintain_order=True).gather_every(2)
    places = {row: place for place, row in enumerate(rows.rows())}
    assert places_in(rows, Hits.of(frame)).series().to_list() == [places.get(row) for row in frame.select(names).rows()]


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 9))), st.integers(1, 3))
def test_distinct_counts_and_largest_values_by_key(pairs, n):
    keys, values = np.array(pairs, np.uint32).reshape(-1, 2).T.copy()
    of_key = [sorted(value for key, value in pairs if key == one) for one in range(5)]
    assert count_distinct(keys, 5, values, 10, np.ones(len(keys), bool)).tolist() == [len(set(some)) for some in of_key]
    largest = [some[-n] if len(some) >= n else -(2**63) for some in of_key]
    assert nth_largest(keys, 5, values.astype(np.int64), n).tolist() == largest


def test_a_route_depends_on_values_and_not_on_codes():
    one, other = (Hits.of(pl.DataFrame({"a": list(text)})) for text in ("xyz", "zyx"))
    assert hash_rows(one, ["a"], 7).tolist() == hash_rows(other, ["a"], 7).tolist()[::-1]
    assert hash_rows(one, ["a"], 7).tolist() != hash_rows(one, ["a"], 8).tolist()


def test_a_column_that_is_made_from_another_shares_its_codes_until_it_loses_its_repeats():
    urls = Coded(pl.Series(["/a?1", "/b", "/a?2"])).distinct()
    paths = urls.map(lambda values: values.str.head(2))
    assert paths.codes is urls.codes
    assert (paths.distinct().values.to_list(), paths.distinct().codes.tolist()) == (["/a", "/b"], [0, 1, 0])


def test_values_with_one_hash_stay_apart(monkeypatch):
    monkeypatch.setattr(pl.Series, "hash", lambda values, _: pl.zeros(len(values), pl.UInt64, eager=True))
    values, codes = encode(pl.Series(["a", None, "b", "a"]))
    assert (len(values), values.gather(codes).to_list()) == (3, ["a", None, "b", "a"])


def read_urls(urls):
    text = "".join(f"{hit(url=url)}\n" for url in urls).encode()
    request = reader.Request(("url", "user_agent"))
    return reader.read_block(request, Block(Dialect(BUILTIN["combined"]), (LogLines(0, text, 0),)))[0]


def test_scanned_texts_with_one_hash_stay_apart(monkeypatch):
    """A secret of zeros makes every hash 0."""
    monkeypatch.setattr("secrets.token_bytes", bytes)
    urls = [f"/{'x' * (number % 70)}{number % 600}" for number in range(5000)]
    assert read_urls(urls)["url"].series().to_list() == urls


def test_each_dictionary_has_a_secret_of_its_own():
    assert Dictionary(1).secret.tolist() != Dictionary(1).secret.tolist()


@pytest.mark.parametrize("start", [2**31 - 50, 2**32 - 50])
def test_a_dictionary_goes_on_past_gigabytes_of_text(monkeypatch, start):
    """The heap's start is never touched, and so takes no memory."""

    class Advanced(Dictionary):
        def __init__(self, columns):
            super().__init__(columns)
            self.heap, self.filled[hash_table.HEAP_SIZE] = np.empty(start + 2**24, np.uint8), start

        def values(self):
            self.heap, self.filled[hash_table.HEAP_SIZE] = self.heap[start:], self.filled[hash_table.HEAP_SIZE] - start
            return super().values()

    monkeypatch.setattr(scanner, "Dictionary", Advanced)
    urls = [f"/page/{number % 700}" for number in range(3000)]
    found = read_urls(urls)["url"]
    assert (found.series().to_list(), found.values.count()) == (urls, 700)


@pytest.mark.skipif(sys.platform != "linux", reason="needs zero pages that take no memory")
def test_rows_are_counted_and_numbered_past_two_billion():
    rows = 2**31 + 5
    keys = constant_codes(rows)
    keys[-2:] = 1
    groups = Groups(keys, 2)
    assert (groups.counts.tolist(), groups.examples.tolist()) == ([rows - 2, 2], [rows - 3, rows - 1])


def test_no_memory_is_so_large_that_a_table_outgrows_its_row_numbers():
    assert size_of(Hits({}, 1000)) > 0
    assert PARTITION_SIZE * buffer_size(10**14) / size_of(Hits({}, 1)) < 0.9 * 2**32


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 9))), st.integers(1, 4))
def test_each_keys_smallest_distinct_values(rows, count):
    values = np.array([5, -3, 5, 0, 8, 1, 2, 99, 7, 4])
    keys, codes = (np.array([row[at] for row in rows], np.uint32) for at in (0, 1))
    each = [sorted({values[code] for own, code in rows if own == key}) for key in range(4)]
    expected = [[*some, *[arrays.LARGEST] * count][:count] for some in each]
    assert arrays.smallest_distinct(keys, 4, (values - 5, codes), (np.full(4, 5), keys), count).tolist() == expected


def test_the_hash_that_chooses_samples_is_the_same_on_every_machine():
    """It decides which readers a site is judged by. 0xAF63DC4C8601EC8C is FNV-1a's published value for "a"."""

    def mixed(number):
        product = number * 0xCBF29CE484222325
        return (product ^ product >> 64) % 2**64

    expected = [mixed(0xAF63DC4C8601EC8C), mixed(0x85944171F73967E8), *[mixed(0xCBF29CE484222325)] * 2]
    assert arrays.portable_hashes(pl.Series(["a", "foobar", "", None])).to_list() == expected
