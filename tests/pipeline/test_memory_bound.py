"""A job's own memory stays near --memory, whatever the log is like."""

import subprocess
import sys
import time
from contextlib import suppress

import numpy as np
import polars as pl
import psutil
import pytest

from tests.logs import COMMAND, FIREFOX

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's memory figures")]
LINE = '{} - - [{} +0000] "GET {} HTTP/1.1" 200 100 "-" "' + FIREFOX + '"'
N = pl.int_range(pl.len())


def own_peak(*command):
    """The most megabytes that a command held, without the files that it mapped."""
    peak = 0
    with psutil.Popen([*map(str, command)], stdout=subprocess.DEVNULL) as job:
        while job.poll() is None:
            with suppress(psutil.Error):
                held = job.memory_info()
                peak = max(peak, held.rss - held.shared)
            time.sleep(0.005)
    assert job.returncode == 0
    return peak / 1e6


def write_log(path, rows, ip, url):
    """Ten days."""
    at = pl.from_epoch(1_772_409_600 + N * 864_000 // len(rows)).dt.strftime("%d/%b/%Y:%H:%M:%S")
    rows.select(pl.format(LINE, ip, at, url)).write_csv(path, include_header=False, quote_style="never")
    return path


@pytest.fixture(scope="module")
def behind_a_balancer(tmp_path_factory):
    """600 MB, whose last 70% come from one address."""
    rows = pl.DataFrame({"n": np.random.default_rng(1).integers(200_000, size=4_000_000)})
    theirs = pl.format("20.{}.{}.9", pl.col("n") // 1000, pl.col("n") % 250)
    ip = pl.when(pl.len() * 0.3 > N).then(theirs).otherwise(pl.lit("10.0.0.5"))
    return write_log(tmp_path_factory.mktemp("bound") / "a.log", rows, ip, pl.format("/post/{}", "n"))


def test_the_bound_holds_when_one_address_has_most_of_the_log(behind_a_balancer):
    assert own_peak(*COMMAND, "report", behind_a_balancer, "--memory", "300MB") <= 300


def test_the_bound_holds_in_a_python_program(behind_a_balancer):
    program = f"import logkin; logkin.report({str(behind_a_balancer)!r}, memory='500MB')"
    assert own_peak(sys.executable, "-c", program) <= 550


def test_the_bound_holds_for_a_store_with_long_urls(tmp_path):
    rows = pl.DataFrame({"n": range(200_000)})
    log = write_log(tmp_path / "a.log", rows, pl.lit("192.0.2.1"), pl.format("/beacon?{}" + "x" * 4_000, "n"))
    assert own_peak(*COMMAND, "ingest", tmp_path / "store", log, "--memory", "400MB") <= 440
    assert own_peak(*COMMAND, "report", tmp_path / "store", "--memory", "400MB") <= 440
