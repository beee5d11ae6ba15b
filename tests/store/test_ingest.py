import gzip
import json
import re
import shutil
from functools import partial
from pathlib import Path

import duckdb
import polars as pl
import pytest

import logkin
from logkin.files import held_files
from logkin.ledger import bookmarks
from logkin.pipeline import inputs
from logkin.store import change, new_lines, snapshot
from tests.ledger.servers import readers
from tests.logs import ROOT, TIMED, hit, run, traffic
from tests.metrics.reference import EVERY_METRIC


def text(numbers, url="/", **more):
    return "".join(hit(url=f"{url}{number}", at=number, **more) + "\n" for number in numbers).encode()


FIRST, MORE = text(range(100)), text(range(100, 150))
HEADER = b"#Software: IIS\n#Fields: date time c-ip cs-uri-stem sc-status\n"


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store"


@pytest.fixture(params=["plain", "small chunks", "anonymized"])
def ingest(request, store, write, monkeypatch):
    """Ingests each content as a file, in one run. Returns the store's total."""
    if request.param == "small chunks":
        request.getfixturevalue("tiny")
        for module in (bookmarks, new_lines):
            monkeypatch.setattr(module, "CHUNK", 1000)

    def ingest(*contents, **options):
        logs = [write(content, name=f"access.log.{number}") for number, content in enumerate(contents)]
        said = logkin.ingest(store, logs, anonymize=request.param == "anonymized", **options)["total"].item()
        assert logkin.count(store, metrics="requests").item() == said
        return said

    return ingest


@pytest.mark.parametrize(
    ("then", "total"),
    [
        ([FIRST], 100),
        ([gzip.compress(FIRST)], 100),
        ([FIRST + MORE], 150),
        ([FIRST, MORE], 150),
        ([MORE, FIRST], 150),
        ([FIRST + text(range(100, 110)), text(range(110, 150))], 150),
        ([text(range(60))], 100),
        ([text(range(1))], 100),
        ([FIRST[:-1]], 100),
        ([text(range(60))[:-20]], 100),
        ([text(range(100), "/other/")], 200),
        ([text(range(1)) + text(range(1, 100), "/other/")], 200),
        ([text(range(1)) + text(range(1, 50), "/x")], 150),
        ([text(range(-500, -400))], 200),
        ([FIRST + text([99] * 10)], 110),
        ([FIRST + MORE, FIRST, gzip.compress(FIRST + MORE), text(range(120))], 150),
        ([b""], 100),
        ([FIRST.replace(b"\n", b"\r\n")], 100),
        ([(FIRST + MORE).replace(b"\n", b"\r\n"), FIRST + MORE], 150),
    ],
    ids=lambda value: str(value) if isinstance(value, int) else "",
)
@pytest.mark.many_cases
def test_a_line_is_never_counted_twice_or_lost(ingest, then, total):
    assert ingest(FIRST) == 100
    assert ingest(*then) == total
    assert ingest(*then, FIRST) == total


@pytest.mark.filterwarnings("ignore::logkin.LogkinWarning")
@pytest.mark.parametrize(("before", "cut", "at_first"), [(0, -1, 1), (0, -30, 1), (109, -30, 110), (109, -100, 109)])
@pytest.mark.many_cases
def test_half_a_line_is_replaced_when_it_grows(ingest, store, before, cut, at_first):
    whole = text(range(before + 1))
    assert ingest(whole[:cut]) == at_first
    assert ingest(whole) == ingest(whole) == before + 1
    assert logkin.clean(store, fields="user_agent", unique=True).item().endswith("Firefox/126.0")
    assert logkin.store.info(store)["rejected"].item() == 0


@pytest.mark.parametrize("hole", [100, 20_000, 1 << 20, 8 << 20, (24 << 20) + 5])
@pytest.mark.parametrize("anonymize", [False, True])
@pytest.mark.many_cases
def test_a_hole_that_copytruncate_left(store, write, hole, anonymize):
    logs = [write(bytes(hole) + lines) for lines in (FIRST, FIRST, FIRST + MORE)]
    totals = [logkin.ingest(store, log, anonymize=anonymize)["total"].item() for log in logs]
    assert totals == [logkin.count(log, metrics="requests").item() for log in logs] == [100, 100, 150]


@pytest.mark.parametrize("job", [logkin.ingest, lambda _, logs: logkin.count(logs, metrics="requests")])
@pytest.mark.parametrize("step", ["find_sources", "load_kernels"])
def test_a_rotation_during_a_job_changes_nothing(store, write, monkeypatch, job, step):
    old, live = write(FIRST, name="logs/access.log.1"), write(MORE, name="logs/access.log")
    module = held_files if step == "find_sources" else inputs
    usual = getattr(module, step)

    def then_rotate(*arguments):
        monkeypatch.setattr(module, step, usual)
        result = usual(*arguments)
        old.with_name("access.log.2.gz").write_bytes(gzip.compress(FIRST))
        live.replace(old)
        live.touch()
        return result

    monkeypatch.setattr(module, step, then_rotate)
    assert job(store, live.parent).row(0)[-1] == 150
    assert not live.read_bytes()


def test_more_logs_than_can_stay_open_are_checked_instead(write, monkeypatch):
    logs = [write(FIRST), write(MORE)]
    monkeypatch.setattr(held_files, "_most_held", lambda: 1)
    assert logkin.count(logs, metrics="requests").item() == 150
    monkeypatch.setattr(inputs, "load_kernels", lambda: write(MORE).replace(logs[0]))
    with pytest.raises(logkin.LogkinError, match="was replaced while"):
        logkin.count(logs)


def test_the_same_lines_on_stdin(store, write):
    run("ingest", store, write(FIRST))
    assert "holds 100" in run("ingest", store, "-", input=FIRST.decode()).stderr
    assert "holds 150" in run("ingest", store, "-", input=(FIRST + MORE).decode()).stderr


@pytest.mark.many_cases
def test_an_identical_header_does_not_make_two_servers_one(ingest):
    lines = [b"2026-03-02 10:00:00 192.0.2.1 /%d 200\n" % number for number in range(200)]
    assert ingest(HEADER) == 0
    assert ingest(HEADER + b"".join(lines[:50]), HEADER + b"".join(lines[100:])) == 150
    assert ingest(HEADER + b"".join(lines[:100])) == 200


@pytest.mark.filterwarnings("ignore::logkin.LogkinWarning")
@pytest.mark.many_cases
def test_a_record_whose_fragments_span_two_ingests(ingest, store):
    start, line = "2026-01-01T00:00:00Z stdout", hit(url="/long")
    first = f"{start} F {hit()}\n{start} P {line[:55]}\n".encode()
    assert ingest(first) == 1
    assert ingest(first + f"{start} F {line[55:]}\n".encode()) == 2
    assert logkin.clean(store)["url"].to_list() == ["/", "/long"]


def test_other_options_replace_an_inputs_rows(store, write):
    log, other = write(*traffic(50), hit(url="/café").encode("cp1252").join([b"a.test ", b" 5\n"])), write(FIRST)
    logkin.ingest(store, log, other)
    assert logkin.ingest(store, log, log_format=TIMED, encoding="cp1252").row(0) == (0, 151)
    timed = logkin.clean(store, fields="url,duration_ms", where="duration_ms IS NOT NULL")
    assert (len(timed), timed.row(-1)) == (51, ("/café", 5.0))


@pytest.mark.many_cases
def test_a_store_gives_the_results_of_its_logs(store, write, monkeypatch, engine):
    monkeypatch.setattr(change, "FEWEST_ROWS", 100)
    monkeypatch.setattr(change, "MOST_ROWS", 300)
    lines, options = list(traffic(900)), {"log_format": TIMED.replace("%{ms}T", "%{X-Wait}o")}
    for end in (200, 210, 900):
        log = write(*lines[:end], name="access.log")
        logkin.ingest(store, log, **options)
    for job in (
        partial(logkin.clean, fields="time,ip,url,channel,bot,x_wait", tz="Asia/Tokyo"),
        partial(logkin.count, by="path", **EVERY_METRIC, since="2026-03-03"),
    ):
        assert job(store, **engine).rows() == job(log, **options).rows()


@pytest.mark.parametrize(
    "query",
    [
        lambda store: logkin.count(store, since="2026-03-04", until="2026-03-04")["requests"].item(),
        lambda store: logkin.count(store, where="day = '2026-03-04'")["requests"].item(),
        lambda store: logkin.sql("SELECT COUNT(*) FROM hits WHERE day = '2026-03-04'", store).item(),
    ],
)
def test_one_days_query_reads_at_most_that_day(store, write, monkeypatch, query):
    monkeypatch.setattr(change, "FEWEST_ROWS", 50)
    logkin.ingest(store, write(text(range(-36000, 5 * 86400 - 36000, 864))))
    read, read_part = [], snapshot.read_part
    monkeypatch.setattr(snapshot, "read_part", lambda *arguments: read.append(arguments[1]) or read_part(*arguments))
    assert query(store) == 100
    assert [part.rows for part in read] in ([], [100])


def test_days_follow_the_clocks_of_later_logs(store, write):
    logkin.ingest(store, write(hit(at="01/Mar/2026:00:30:00 +0100")))
    logkin.ingest(store, write(hit(at="01/Apr/2026:00:30:00 +0200")))
    assert [str(day) for day in logkin.count(store, by="day")["day"]] == ["2026-03-01", "2026-04-01"]


@pytest.mark.slow
def test_many_ingests_leave_few_files_that_duckdb_reads(store, write, monkeypatch):
    for hour in range(40):
        logkin.ingest(store, write(text([hour * 3600])))
    assert len(list(store.rglob("*.parquet"))) == 1
    assert len(list(store.rglob("*"))) < 30
    (query,) = re.findall(r'duckdb -c "(.*)"', (ROOT / "docs/store.md").read_text("utf-8"))
    monkeypatch.chdir(store.parent)
    assert duckdb.sql(query).fetchall() == [(200, 40)]


@pytest.mark.many_cases
def test_pruned_lines_do_not_return(ingest, store):
    ingest(FIRST)
    assert logkin.store.prune(store, before="2026-03-02 10:00:30") == 30
    assert [ingest(FIRST), ingest(text(range(50))), ingest(FIRST + MORE), ingest(FIRST + MORE, log_tz="UTC")] == [
        70,
        70,
        120,
        120,
    ]
    assert logkin.store.prune(store, before="2026-03-03") == 120
    assert [path.name for path in store.rglob("*parquet*")] == []


@pytest.mark.slow
def test_an_anonymized_store_gives_no_address_away(store, write, tmp_path):
    def contents(octet):
        folder = tmp_path / str(octet)
        url = f"/host_203.0.113.{octet}/203%2E0%2E113%2E{octet}/2001%3Adb8%3A%3A{octet}/u{octet}@a.test?key=hunter2"
        line = f'{hit(ip=f"203.0.113.{octet}", url=url, user="ana")} "2001:db8::{octet}"'
        run("ingest", folder, write(line, name="a.log"), "--anonymize")
        run("ingest", folder, write(line, hit(ip=f"host-203-0-113-{octet}.example.net"), name="a.log"))
        manifest = json.loads((folder / "_logkin.json").read_bytes())
        return manifest["inputs"], pl.read_parquet(folder / "hits").drop(
            "_address_key", "_query_key", "_path_hash"
        ).rows()

    # If no address changes anything in it but the keyed hashes, no guess can be checked without their keys.
    assert contents(7) == contents(177)
    assert not re.search("hunter2|ana|113-7", str(contents(7)))
    assert "masked" in run("count", tmp_path / "7").stderr
    logkin.ingest(store, write(FIRST))
    with pytest.raises(logkin.UsageError, match="new store"):
        logkin.ingest(store, write(MORE), anonymize=True)


def test_a_folder_of_other_files_is_not_made_a_store(write, tmp_path):
    log = write(FIRST)
    for target in (tmp_path, log):
        assert "store comes first" in run("ingest", target, log, status=1).stderr
    assert list(tmp_path.iterdir()) == [log]


@pytest.mark.parametrize("anonymize", [False, True])
def test_a_store_of_version_1_opens_and_recognises_its_input(store, write, anonymize):
    """The saved stores were made from `lines` and must never be made again."""
    saved = Path(__file__).with_name("version-1-anonymized" if anonymize else "version-1")
    lines = FIRST + text([7], ip="2001:db8:1:2::3") + text([8], ip="a-192-0-2-1.example.net")
    fields = "time,ip,url,status,bytes,user_agent"
    expected = logkin.clean(write(lines), fields=fields, anonymize=anonymize)
    assert logkin.clean(saved, fields=fields).rows() == expected.rows()
    for path in filter(Path.is_file, saved.rglob("*")):
        write(path.read_bytes(), name=f"store/{path.relative_to(saved)}")
    assert logkin.ingest(store, write(lines + MORE)).row(0) == (50, 152)


@pytest.mark.filterwarnings("ignore::logkin.LogkinWarning")
@pytest.mark.parametrize("anonymize", [False, True])
@pytest.mark.many_cases
def test_a_store_of_release_0_2_0_takes_no_copy_of_its_log(store, write, anonymize):
    """The saved stores were made from `log` by that release, and must never be made again."""
    saved = Path(__file__).with_name("release-0.2.0")
    log = gzip.decompress((saved / "access.log.gz").read_bytes()).splitlines(keepends=True)
    shutil.copytree(saved / ("anonymized" if anonymize else "plain"), store)
    assert logkin.count(store, write(*log), metrics="requests").item() == 200
    assert ("ana@" in logkin.clean(store, fields="url,user_agent").write_csv()) != anonymize
    copies = (log, log[:150], log[50:120], log[:70] + log[71:], [line.replace(b"\n", b"\r\n") for line in log])
    assert [logkin.ingest(store, write(*copy))["added"].item() for copy in copies] == [0] * 5
    assert logkin.ingest(store, write(*log[100:], hit(at="01/Jul/2026:00:30:00 +0200"))).row(0) == (1, 201)
    assert logkin.store.check(store) == 201
    assert any("ana@" in pl.read_parquet(part).write_csv() for part in store.rglob("*.parquet*")) != anonymize
    assert logkin.store.info(store)["version"].item() == 4
    assert str(logkin.count(store, by="day")["day"].max()) == "2026-07-01"


def test_a_store_of_version_2_opens_and_goes_on(store, write):
    """The saved store was made from `FIRST` by commit a07e2c1, and must never be made again."""
    shutil.copytree(Path(__file__).with_name("version-2"), store)
    fields = "time,ip,url,status,bytes,user_agent"
    assert logkin.clean(store, fields=fields).rows() == logkin.clean(write(FIRST), fields=fields).rows()
    assert logkin.ingest(store, write(FIRST + MORE)).row(0) == (50, 150)
    assert logkin.store.check(store) == 150


def test_a_store_of_version_2_keeps_the_lines_that_its_inputs_share(store, write):
    """Commit a07e2c1 took lines 1 to 300, 201 to 450 and 251 to 500, pruned to 10:02, and removed the first input."""
    shutil.copytree(Path(__file__).with_name("version-2-shared"), store)
    lines = readers(600)

    def holds(some):
        return sorted(logkin.clean(store, fields="url")["url"]) == sorted(line.split()[6] for line in some)

    assert holds(lines[200:500])
    assert logkin.count(store, write(*lines[200:]), metrics="requests").item() == 400
    assert logkin.ingest(store, write(*lines[250:], name="third.log")).row(0) == (100, 400)
    assert logkin.ingest(store, write(*lines[:50])).row(0) == (0, 400)
    assert logkin.count(store, by="log", metrics="requests").rows() == [("second.log", 250), ("third.log", 150)]
    assert logkin.store.remove(store, "second.log") == 50
    assert holds(lines[250:])
    assert logkin.store.check(store) == 350


def test_a_part_has_only_so_much_text_however_it_was_ingested(store, write, monkeypatch):
    monkeypatch.setattr(change, "MOST_TEXT", 50_000)
    lines = [hit(url=f"/{n}?" + "x" * 4_000, at=n) for n in range(60)]
    for end in (5, 8, 15, 60):
        logkin.ingest(store, write(*lines[:end], name="access.log"))
    assert sorted(len(pl.read_parquet(part)) for part in store.glob("hits/*")) == [7, 8, 9, 12, 12, 12]


def test_a_newer_version_is_refused(store, write):
    manifest = write('{"version": 99}', name="store/_logkin.json")
    for command in (["count", store], ["ingest", store, write(FIRST)], ["store", "info", store]):
        assert "Upgrade logkin" in run(*command, status=1).stderr
    assert manifest.read_text() == '{"version": 99}\n'


def test_a_pipe_and_a_file_in_another_encoding_are_one_log(store, write):
    first, more = (text(numbers, url="/café").decode().encode("cp1252") + b"\x81\n" for numbers in (range(3), [3]))
    run("ingest", store, "-", "--encoding", "cp1252", input=first, encoding=None)
    with pytest.warns(logkin.LogkinWarning, match="rejected"):
        assert logkin.ingest(store, write(first + more), encoding="cp1252").row(0) == (1, 4)
    run("ingest", store, "-", "--encoding", "cp1252", input=gzip.compress(first + more), encoding=None)
    assert logkin.clean(store, fields="url")["url"].to_list() == [f"/café{number}" for number in range(4)]


def record(**more):
    usual = {"time_iso8601": "2026-03-02T10:00:00Z", "remote_addr": "192.0.2.1", "request": "GET / HTTP/1.1"}
    return json.dumps({**usual, "status": 200, **more})


@pytest.mark.parametrize(
    ("head", "late"),
    [
        ([record()] * 2000, [record(inner={"cache": "no", "x": [{"y": '"z":'}]}, cache="HIT")]),
        (
            [HEADER, *["2026-03-02 10:00:00 192.0.2.9 / 200"] * 2000],
            ["#Fields: date time c-ip cs-uri-stem sc-status cache", "2026-03-02 10:00:00 192.0.2.9 / 200 HIT"],
        ),
    ],
    ids=["JSON", "W3C"],
)
def test_a_field_that_first_appears_midway_is_stored(store, write, head, late):
    logkin.ingest(store, write(*head, *late))
    assert logkin.count(store, by="cache", metrics="requests").rows() == [(None, 2000), ("HIT", 1)]
    assert not {"inner", "x", "y", "z"} & set(logkin.scan(store).collect_schema())


def test_own_fields_keep_their_names_apart(store, write):
    log = write(record(log_level="a", level="b", **{"X-Cache": "c", "day": "d", "é\n": "e"}))
    logkin.ingest(store, log)
    for source in (log, store):
        fields = ["log_level", "level", "x_cache", "X-Cache", "log_day", "é\n"]
        assert logkin.clean(source, fields=fields[:-1]).rows() == [("a", "b", "c", "c", "d")]
        assert logkin.scan(source).select(fields[-1]).collect().item() == "e"


def test_keys_without_end_cost_no_request(store, write):
    log = write(*[record()] * 2000, *(record(**{f"header{number}": "x"}) for number in range(300)))
    with pytest.warns(logkin.LogkinWarning, match="so many different keys"):
        assert logkin.ingest(store, log).row(0) == (2300, 2300)


def test_a_part_without_a_field_does_not_lend_it_another(store, write):
    logkin.ingest(store, write(record(log_level="a")))
    logkin.ingest(other := store.with_name("other"), write(record(level="b", remote_addr="192.0.2.2")))
    assert logkin.clean(store, other, fields="level,log_level").rows() == [(None, "a"), ("b", None)]
