"""Damage is found and named, and nothing is lost that a log can bring back."""

import shutil
from random import Random

import polars as pl
import pytest

import logkin
from logkin.store import change
from tests.ledger.servers import readers
from tests.ledger.servers import text as lines_of
from tests.logs import run
from tests.store.test_ingest import FIRST, MORE, text

pytestmark = pytest.mark.filterwarnings("ignore::logkin.LogkinWarning")
LOG = readers(600)


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setattr(change, "FEWEST_ROWS", 20)
    monkeypatch.setattr(change, "MOST_ROWS", 40)
    return tmp_path / "store"


def urls(store):
    return sorted(logkin.clean(store, fields="url")["url"])


def parts(store):
    return sorted((store / "hits").glob("*.parquet"))


def flip(path, random):
    data = bytearray(path.read_bytes())
    data[random.randrange(len(data))] ^= 1 << random.randrange(8)
    path.write_bytes(data)


def test_every_flipped_bit_is_an_error_that_names_its_part(store, write):
    logkin.ingest(store, write(FIRST))
    random = Random(0)
    for part in parts(store) * 10:
        whole = part.read_bytes()
        flip(part, random)
        for job in (logkin.clean, logkin.store.check):
            with pytest.raises(logkin.LogkinError, match=f"(?s){part.name} is damaged.*store repair"):
                job(store)
        part.write_bytes(whole)
    assert "is whole: 100 requests" in run("store", "check", store).stderr


@pytest.mark.parametrize("which", [0, 1, 2])
@pytest.mark.parametrize("harm", ["flip", "delete"])
@pytest.mark.parametrize("anonymize", [False, True])
@pytest.mark.many_cases
def test_the_lines_of_a_bad_part_can_be_ingested_again(store, write, which, harm, anonymize):
    """One client only, so that nothing but the lines' numbers shows which log it is."""
    log = write(FIRST, name="access.log")
    logkin.ingest(store, log, anonymize=anonymize)
    before, part = urls(store), parts(store)[which]
    flip(part, Random(0)) if harm == "flip" else part.unlink()
    assert part.name in run("store", "check", store, status=1).stderr
    assert "ingest these logs again: access.log" in run("store", "repair", store).stderr
    assert len(list(store.glob("_damaged/*"))) == (harm == "flip")
    assert logkin.store.check(store) in (60, 80)
    assert [logkin.ingest(store, log)["total"].item() for _ in range(2)] == [100, 100]
    assert urls(store) == before
    assert logkin.store.info(store, inputs=True)["name"].to_list() == ["access.log"]


def test_a_log_that_shared_a_lost_part_brings_it_back(store, write):
    logkin.ingest(store, write(lines_of(LOG[:400])))
    logkin.ingest(store, later := write(lines_of(LOG[5:])))
    next(part for part in parts(store) if pl.read_parquet(part)["_line"].min() == 81).unlink()
    assert logkin.store.repair(store) == 600
    assert logkin.ingest(store, later).row(0) == (0, 600)


@pytest.mark.parametrize("restored", [["_logkin.json"], ["_logkin.json", "_spare.gz"]])
@pytest.mark.many_cases
def test_an_older_manifest_costs_no_part(store, write, tmp_path, restored):
    logkin.ingest(store, write(FIRST))
    shutil.copytree(store, tmp_path / "backup")
    logkin.ingest(store, grown := write(FIRST + MORE), write(text(range(30), "/other/")))
    before, files = urls(store), parts(store)
    for name in restored:
        shutil.copy(tmp_path / "backup" / name, store)
    for command in (
        ["ingest", store, grown],
        ["store", "prune", store, "--before", "2020-01-01"],
        ["store", "check", store],
    ):
        assert "store repair" in run(*command, status=1).stderr
    assert parts(store) == files
    assert logkin.store.repair(store) == 180
    assert logkin.ingest(store, grown).row(0) == (0, 180)
    assert urls(store) == before


@pytest.mark.parametrize("lost", [["_logkin.json"], ["_spare.gz"], ["_logkin.json", "_spare.gz"]])
@pytest.mark.parametrize("harm", ["garble", "delete"])
@pytest.mark.parametrize("anonymize", [False, True])
@pytest.mark.many_cases
def test_a_lost_manifest_is_rebuilt(store, write, lost, harm, anonymize):
    logkin.ingest(store, log := write(FIRST), anonymize=anonymize)
    for name in lost:
        (store / name).write_text("{") if harm == "garble" else (store / name).unlink()
    if "_logkin.json" in lost:
        assert "store repair" in run("ingest", store, log, status=1).stderr
    assert logkin.store.repair(store) == logkin.store.check(store) == 100
    assert logkin.ingest(store, log, write(FIRST + MORE)).row(0) == (50, 150)
    assert logkin.store.info(store)["anonymized"].item() == anonymize


def test_check_finds_a_changed_number_in_the_manifest(store, write):
    logkin.ingest(store, write(FIRST))
    manifest = store / "_logkin.json"
    manifest.write_text(manifest.read_text().replace('"rows":20', '"rows":21'))
    for command in (["store", "check", store], ["count", store], ["ingest", store, write(FIRST)]):
        assert "differs from its copy" in run(*command, status=1).stderr
    assert logkin.store.repair(store) == 100


def test_repair_makes_no_store_of_another_folder(tmp_path):
    assert "is no store" in run("store", "repair", tmp_path, status=1).stderr
    assert list(tmp_path.iterdir()) == []
