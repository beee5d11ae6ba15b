"""A job holds hits by their size, so a few values must not keep the text that they were picked from in memory."""

import gzip
import sys

import polars as pl
import pytest

from tests.logs import COMMAND, hit, peak_of

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs a peak in kilobytes")

HOLD_REPEATED_VALUES = """
import sys
import polars as pl
from logkin.hits import Hits

rows = pl.select(kind=(pl.int_range(2_500) % 2).cast(pl.String))
held = [Hits.of(rows.select(url=pl.col("kind") + "x" * 4_000)) for _ in range(100)]
print(sum(map(len, held)), "rows", file=sys.stderr)
"""


@pytest.fixture(scope="module")
def beacons(tmp_path_factory):
    """1.6 GB of lines whose queries are long, and all differ within a block."""
    lines = [
        hit(f"2001:db8:1:2:3::{number:x}", f"/beacon?{number}" + "x" * 4_000, status=200 if number % 1_000 else 404)
        for number in range(8_000)
    ]
    log = tmp_path_factory.mktemp("held") / "beacons.gz"
    log.write_bytes(gzip.compress("".join(line + "\n" for line in lines).encode()) * 50)
    return log


@pytest.mark.parametrize(
    ("column", "condition", "requests"),
    [
        pytest.param("ip", "url <> '/'", 400_000, id="a column is dropped"),
        pytest.param("url", "status = 404", 400, id="most rows are dropped"),
    ],
)
@pytest.mark.slow
def test_text_that_a_job_has_dropped_is_freed(beacons, tmp_path, column, condition, requests):
    job = ["count", beacons, "--by", column, "--where", condition, "--metrics", "requests", "-o", tmp_path / "o.csv"]
    megabytes, _ = peak_of(*COMMAND, *job)
    assert pl.read_csv(tmp_path / "o.csv")["requests"].sum() == requests
    assert megabytes <= 1_000


def test_a_dictionary_does_not_keep_the_repeats_of_its_values():
    megabytes, errors = peak_of(sys.executable, "-c", HOLD_REPEATED_VALUES)
    assert errors == "250000 rows\n"
    assert megabytes <= 600  # the rows have 1,000 MB of text
