import os
import shutil
from itertools import count

import pytest
from hypothesis import HealthCheck, settings

from logkin.base import threads
from logkin.engines import memory
from logkin.files import blocks
from logkin.friends import adjacency, run, shards
from logkin.friends.read import inputs, loader, name_codes
from logkin.hits import dictionary, groups, table
from logkin.kernels.declare import Kernel
from logkin.metrics import measure
from logkin.parsing import reader, scanner
from logkin.pipeline import steps
from tests.kernels import guards
from tests.logs import ROOT

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
LEFT_OUT = "Skipped: the tests marked slow, all but one on Spark, and all but the first of many_cases. ALL=1 runs them."

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=40, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
if guards.ARE_POSSIBLE:
    Kernel.__call__ = guards.guarded_call


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="also run the slow tests, every case of each, and Spark")


def pytest_collection_modifyitems(config, items):
    """Without --all, a run takes a few minutes. CI runs everything."""
    if config.getoption("--all"):
        return
    kept, begun = [], set()
    for item in items:
        is_on_spark = "pyspark" in item.fixturenames or "spark" in item.name.partition("[")[2]
        is_repeat = item.get_closest_marker("many_cases") and item.function in begun
        if item.get_closest_marker("always") or not (is_on_spark or is_repeat or item.get_closest_marker("slow")):
            kept.append(item)
            begun.add(item.function)
    items[:] = kept


def pytest_terminal_summary(terminalreporter, config):
    if not config.getoption("--all"):
        terminalreporter.line(LEFT_OUT)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI has everything, so there a skip is a failure."""
    report = yield
    if report.skipped and os.environ.get("LOGKIN_NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"skipped, but LOGKIN_NO_SKIPS is set: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def data():
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the public data sets in ../shared/data")
    return folder


@pytest.fixture
def write(tmp_path):
    """Writes lines, or bytes as they are, to a new file."""
    numbers = count()

    def write(*lines, name=None):
        path = tmp_path / (name or f"{next(numbers)}.log")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(b"".join(line if isinstance(line, bytes) else line.encode() + b"\n" for line in lines))
        return path

    return write


@pytest.fixture
def threaded(monkeypatch):
    """Small inputs take the roads that large ones do in memory."""
    monkeypatch.setattr(threads, "WORTH_THREADS", 100)
    monkeypatch.setattr(scanner, "WINDOW", 5_000)
    monkeypatch.setattr(reader, "LINES_AT_ONCE", 700)
    monkeypatch.setattr(dictionary, "ROWS_AT_ONCE", 500)
    monkeypatch.setattr(groups, "FEW_KEYS", 4)
    monkeypatch.setattr(groups, "VALUES_AT_ONCE", 64)
    monkeypatch.setattr(steps, "FEW_VALUES", 10)
    monkeypatch.setattr(table, "SLICE_ROWS", 300)
    monkeypatch.setattr(measure, "MANY_KEYS", 3)


@pytest.fixture
def tiny(monkeypatch):
    """Small blocks and little memory, so that small inputs go through the disk."""
    monkeypatch.setattr(blocks, "BLOCK_SIZE", 20_000)
    monkeypatch.setattr(memory, "LARGEST_BUFFER", 60_000)
    monkeypatch.setattr(run, "BLOCK_WORK", 20)
    monkeypatch.setattr(adjacency, "ITEMS_AT_ONCE", 16)
    monkeypatch.setattr(name_codes, "NAMES_AT_ONCE", 30)
    monkeypatch.setattr(inputs, "ROWS_AT_ONCE", 20)
    monkeypatch.setattr(inputs, "TASK_ROWS", 100)
    monkeypatch.setattr(loader, "LARGEST_ON_DRIVER", 100)
    monkeypatch.setattr(shards, "SHARD_LINKS", 150)
    monkeypatch.setattr(shards, "MOST_RUNS", 25)


@pytest.fixture(scope="session")
def pyspark():
    if not shutil.which("java"):
        pytest.skip("needs Java")
    return pytest.importorskip("pyspark", reason="needs the spark extra")


@pytest.fixture(scope="session")
def session(pyspark):
    """A session as a user would bring one."""
    import sys

    from pyspark.sql import SparkSession

    os.environ["PYSPARK_PYTHON"] = sys.executable
    builder = SparkSession.builder.master("local[2]").config("spark.ui.enabled", "false")
    with builder.config("spark.ui.showConsoleProgress", "false").getOrCreate() as session:
        yield session


@pytest.fixture(params=["whole", "threaded", "tiny", "spark"])
def engine(request):
    """The options that choose an engine."""
    if request.param != "whole":
        request.getfixturevalue("threaded" if request.param == "threaded" else "tiny")
    return {"spark": request.getfixturevalue("session")} if request.param == "spark" else {}


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)
