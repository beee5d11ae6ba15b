"""Each line once, whatever becomes of the files."""

import gc
import gzip
import os
import re
import shutil
import tarfile
import tracemalloc
from contextlib import ExitStack
from itertools import count
from random import Random

import pytest

import logkin
from logkin.live.feed import open_feed
from logkin.live.following import files, follower
from logkin.live.following.records import recognised
from logkin.live.live_hits import LiveHits
from logkin.parsing.parse import ParseOptions
from logkin.pipeline.options import Options
from logkin.pipeline.planner import Wants
from tests.ledger.servers import checks, readers, text, with_checks
from tests.logs import hit


class Watched:
    """Logs with numbered lines, and the numbers that a job has seen of them."""

    def __init__(self, folder, stack):
        self.folder, self.log, self._stack, self._numbers = folder, folder / "access.log", stack, count()
        self.written = []

    def lines(self, how_many):
        numbers = [next(self._numbers) for _ in range(how_many)]
        self.written += numbers
        return "".join(hit(f"192.0.2.{n % 9}", f"/{n}", n) + "\n" for n in numbers).encode()

    def append(self, how_many=3, path=None):
        self.append_text(self.lines(how_many), path)

    def append_text(self, text, path=None):
        with (path or self.log).open("ab") as file:
            file.write(text)

    def start(self, *paths, columns=(), **options):
        self.feed = self._stack.enter_context(open_feed(paths or [self.folder], Options.of(options), lambda _: None))
        self.live = LiveHits(self.feed.run, Wants(["url", "user_agent", *columns]))
        for arrival in self.feed.first(self.live.plan):
            self.live.take(arrival)
        self._later = self.feed.later(self.live.plan)

    def look(self, times=3):
        for _ in range(times):
            if arrival := next(self._later):
                self.live.take(arrival)

    def seen(self):
        self.look()
        return sorted(int(url[1:]) for url in self.live.hits["url"].series())

    def shift(self):
        for path in sorted(self.folder.glob("access.log.*"), key=lambda path: -int(path.name.split(".")[2])):
            number = int(path.name.split(".")[2])
            path.rename(path.with_name(path.name.replace(f".{number}", f".{number + 1}")))

    def rename(self):
        self.shift()
        self.log.rename(f"{self.log}.1")
        self.log.touch()

    def copytruncate(self):
        self.shift()
        shutil.copy(self.log, f"{self.log}.1")
        os.truncate(self.log, 0)

    def compress(self):
        for path in self.folder.glob("access.log.*[0-9]"):
            path.with_name(f"{path.name}.gz").write_bytes(gzip.compress(path.read_bytes()))
            path.unlink()


@pytest.fixture
def logs(tmp_path, monkeypatch):
    monkeypatch.setattr(follower, "PAUSE", 0)
    monkeypatch.setattr(files, "LISTING_PAUSE", 0)
    with ExitStack() as stack:
        yield Watched(tmp_path, stack)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.many_cases
def test_any_run_of_writes_and_rotations_counts_each_line_once(logs, seed):
    random = Random(seed)
    steps = [logs.append, logs.append, lambda: logs.append(60), logs.rename, logs.copytruncate, logs.compress]
    logs.log.touch()
    for _ in range(seed * 2):
        random.choice(steps)()
    logs.start()
    for _ in range(40):
        random.choice(steps)()
        logs.look(random.randrange(2))
    assert logs.seen() == logs.written


@pytest.mark.parametrize("rotate", ["rename", "copytruncate"])
@pytest.mark.parametrize("compresses", [False, True])
@pytest.mark.many_cases
def test_a_named_file_is_followed_by_its_name_and_its_older_logs_stay_out(logs, rotate, compresses):
    (logs.folder / "access.log.1").write_text(hit(url="/999") + "\n")
    logs.append()
    logs.start(logs.log)
    for _ in range(3):
        logs.append()  # not yet read when the log is rotated
        getattr(logs, rotate)()
        if compresses:
            logs.compress()
        logs.append(100)
        assert logs.seen() == logs.written


@pytest.mark.parametrize("folder", ["logs/old", "archive", "archive/nginx"])
def test_the_last_lines_of_a_truncated_log_are_found_in_its_olddir(logs, folder):
    logs.log = logs.folder / "logs/access.log"
    for path in (logs.log.parent, logs.folder / folder):
        path.mkdir(parents=True)
    logs.append()
    logs.start(logs.log)
    logs.append(10)
    shutil.copy(logs.log, logs.folder / folder / "access.log.1")
    os.truncate(logs.log, 0)
    logs.append()
    assert logs.seen() == logs.written


def test_a_named_log_that_is_truncated_twice_between_two_looks(logs):
    logs.append()
    logs.start(logs.log)
    for _ in range(3):
        logs.append()
        logs.copytruncate()
    assert logs.seen() == logs.written


@pytest.mark.parametrize("reads", range(1, 30, 2))
@pytest.mark.many_cases
def test_a_truncation_may_come_before_any_read(logs, monkeypatch, reads):
    logs.append(50)
    logs.start()
    logs.append(200)
    countdown, preadv = count(-reads), os.preadv

    def read(*arguments):
        if next(countdown) == 0:
            logs.copytruncate()
            logs.append_text(b"\n" + logs.lines(400))
        return preadv(*arguments)

    monkeypatch.setattr(os, "preadv", read)
    logs.look()
    assert logs.seen() == logs.written
    assert logs.live.account.rejected == 0


@pytest.mark.parametrize("is_late", ["", "common.log", "combined.log"])
@pytest.mark.parametrize("at_first", [0, 300])
@pytest.mark.many_cases
def test_twin_logs_count_once_as_they_grow(logs, at_first, is_late):
    def write(how_many):
        combined = logs.lines(how_many)
        texts = {"combined.log": combined, "common.log": re.sub(b' "-" .*', b"", combined)}
        for name in sorted(texts, key=lambda name: name == is_late):
            logs.look(name == is_late)
            logs.append_text(texts[name], logs.folder / name)

    logs.look, look = lambda _: None, logs.look
    write(at_first)
    logs.look = look
    logs.start(columns=["log"])
    for how_many in (1, 1, 5, 200, 1):
        write(how_many)
        assert logs.seen() == logs.written
    assert set(logs.live.hits["log"].series()) == {"combined.log"}
    assert logs.live.account.kept == len(logs.written)


@pytest.mark.slow
def test_two_servers_that_began_with_the_same_checks_count_whole(logs):
    paths = [logs.folder / name for name in ("web1.log", "web2.log")]
    for path in paths:
        path.write_bytes(text(checks(50)))
    logs.start()
    for start in range(100, 400, 2):
        for path in paths:
            logs.append_text(text(checks(1, start)), path)
        logs.look(1)
    for seed, path in enumerate(paths):
        logs.append_text(text(with_checks(readers(40, seed, 400), 400)), path)
    logs.look()
    assert len(logs.live.hits) == 2 * (50 + 150 + 50)


def test_logs_that_were_one_at_the_start_and_then_part(logs):
    paths, shared = [logs.folder / name for name in ("web1.log", "web2.log")], logs.lines(3)
    for path in paths:
        path.write_bytes(shared)
    logs.start()
    for _ in range(4):
        for path in paths:
            logs.append(1, path)
    assert logs.seen() == sorted([0, 1, 2, *logs.written])


def test_twin_logs_stay_one_when_their_oldest_lines_are_forgotten(logs):
    logs.log.touch()
    logs.start()
    logs.feed.copies.size = 20_000
    for _ in range(6):
        for _ in range(5):
            logs.append_text(lines := logs.lines(40))
            logs.append_text(re.sub(b' "-" .*', b"", lines), logs.folder / "common.log")
            logs.look(1)
        logs.rename()
    assert logs.seen() == logs.written


@pytest.mark.parametrize("suffix", ["-20260301-1772445600", ".old", "_before"])
def test_the_copy_of_a_truncated_log_may_have_any_suffix(logs, suffix):
    logs.append()
    logs.start(logs.log)
    logs.append(10)
    shutil.copy(logs.log, f"{logs.log}{suffix}")
    os.truncate(logs.log, 0)
    assert logs.seen() == logs.written


def test_a_search_and_a_restored_log_beside_their_store_change_nothing(logs, tmp_path_factory):
    old, store = logs.lines(300), tmp_path_factory.mktemp("store")
    logs.log.write_bytes(old)
    logkin.ingest(store, logs.log)
    logs.log.write_bytes(logs.lines(300))
    logs.start(store, logs.folder)
    (logs.folder / "found.txt").write_bytes(b"".join(logs.log.read_bytes().splitlines(keepends=True)[::9]))
    (logs.folder / "access.log.7.gz").write_bytes(gzip.compress(old))
    assert logs.seen() == logs.written


def test_a_server_writes_on_to_a_log_that_was_renamed_and_then_deleted(logs):
    logs.append()
    logs.start(logs.log)
    with logs.log.open("ab", buffering=0) as old:
        logs.rename()
        old.write(logs.lines(2))
        logs.append()
        logs.look()
        os.unlink(f"{logs.log}.1")
        old.write(logs.lines(2))
    assert logs.seen() == logs.written


def test_a_deleted_log_is_closed_once_it_is_still(logs, monkeypatch):
    monkeypatch.setattr(files, "LINGER", 0)
    logs.append()
    logs.start()
    logs.log.unlink()
    logs.look()
    held = [os.path.realpath(f"/proc/self/fd/{name}") for name in os.listdir("/proc/self/fd")]
    assert [path for path in held if str(logs.log) in path] == []


def test_a_writer_that_keeps_its_place_after_copytruncate(logs):
    with logs.log.open("wb", buffering=0) as file:
        file.write(logs.lines(100))
        logs.start()
        for _ in range(3):
            file.write(logs.lines(5))
            logs.copytruncate()
            file.write(logs.lines(5))
            assert logs.seen() == logs.written


def test_a_copy_and_a_compressed_file_in_the_making(logs):
    logs.append(200)
    logs.start()
    text = logs.log.read_bytes() + logs.lines(5)
    for name, data in {"access.log.1": text, "access.log.1.gz": gzip.compress(text + logs.lines(5))}.items():
        for start in range(0, len(data), len(data) // 7):
            logs.append_text(data[start : start + len(data) // 7], logs.folder / name)
            logs.look()
    assert logs.seen() == logs.written
    assert logs.live.account.rejected == 0


def test_a_compressed_log_that_grows(logs):
    path = logs.folder / "access.log.gz"
    logs.append_text(gzip.compress(logs.lines(50)), path)
    logs.start()
    logs.append_text(gzip.compress(logs.lines(5)), path)
    assert logs.seen() == logs.written


def test_a_log_that_is_replaced_by_a_longer_copy_of_itself(logs):
    logs.append(50)
    logs.start(logs.log)
    (logs.folder / ".new").write_bytes(logs.log.read_bytes() + logs.lines(5))
    (logs.folder / ".new").rename(logs.log)
    assert logs.seen() == logs.written


def test_a_glob_takes_new_files_and_says_which_it_skips(logs):
    logs.append()
    logs.start(f"{logs.folder}/*.log")
    logs.append(path=logs.folder / "shop.log")
    (logs.folder / "other.txt").write_text(hit(url="/999") + "\n")
    (logs.folder / "error.log").write_text("2026/03/02 10:00:00 [notice] 1#1: start worker processes\n")
    (logs.folder / "app.log").write_text("worker started\n")
    with pytest.warns(match="skipped .*app.log") as warned:
        assert logs.seen() == logs.written
    assert len(warned) == 1


def test_a_new_file_whose_lines_never_end_is_named(logs, monkeypatch):
    monkeypatch.setattr(files, "PATIENCE", 0)
    logs.append()
    logs.start()
    (logs.folder / "mac.log").write_text(hit(url="/998") + "\r" + hit(url="/999") + "\r")
    with pytest.warns(match="mac.log has no whole line"):
        assert logs.seen() == logs.written


@pytest.mark.parametrize("is_there_at_the_start", [False, True])
def test_a_log_that_opens_with_a_client_without_an_agent_still_logs_agents(logs, is_there_at_the_start):
    def traefik(number, agent):
        return f'{hit(url=f"/{number}", at=number, agent=agent)} {number} "shop" "http://10.1.0.7:80" 3ms\n'.encode()

    logs.append(path=logs.folder / "other.log")
    logs.log.write_bytes(traefik(100, "-") if is_there_at_the_start else b"")
    logs.start(columns=["logs_agent"])
    for number, agent in enumerate(["-", "curl/8.5.0", "-"], 101):
        logs.append_text(traefik(number, agent))
        logs.look()
    assert logs.live.hits.select(["url", "logs_agent"]).frame().row(-1) == ("/103", True)


def test_half_a_line_waits_for_its_end(logs):
    logs.append()
    logs.start()
    line = logs.lines(1)
    logs.append_text(line[:-20])
    assert logs.seen() == logs.written[:-1]
    logs.append_text(line[-20:])
    assert logs.seen() == logs.written
    assert logs.live.account.read == 4


@pytest.mark.parametrize("whole_lines", [0, 3])
@pytest.mark.parametrize("missing", [1, 20, 130])
def test_a_last_line_without_its_end_counts_once_and_whole(logs, whole_lines, missing):
    text = logs.lines(whole_lines + 1)
    logs.append_text(text[:-missing])
    logs.start()
    if missing == 1:
        assert logs.seen() == logs.written
    logs.append_text(text[-missing:])
    assert logs.seen() == logs.written
    assert (logs.live.account.read, logs.live.account.rejected) == (whole_lines + 1, 0)
    assert logs.live.hits["user_agent"].series().n_unique() == 1


def test_a_w3c_log_goes_on_with_its_latest_fields(logs):
    logs.log.write_text(
        "#Fields: date time c-ip cs-uri-stem sc-status\n2026-03-02 10:00:00 192.0.2.1 /0 200\n"
        "#Fields: date time sc-status cs-uri-stem c-ip\n2026-03-02 10:00:01 200 /1 192.0.2.1\n"
    )
    logs.start()
    for more in (
        "2026-03-02 10:00:02 200 /2 192.0.2.1",
        "#Fields: cs-uri-stem date time sc-status",
        "/3 2026-03-02 10:00:03 200",
    ):
        logs.append_text(more.encode() + b"\n")
        logs.look()
    assert logs.seen() == [0, 1, 2, 3]


def test_another_encoding(logs):
    logs.log.touch()
    logs.start(encoding="gbk")
    logs.append_text(hit(url="/数据").encode("gbk") + b"\r\n")
    logs.look()
    assert logs.live.hits["url"].series().to_list() == ["/数据"]


@pytest.mark.parametrize("kept", [slice(500, None), slice(None, None, 3), slice(None, -2)], ids=str)
@pytest.mark.parametrize("in_place", [False, True])
def test_a_log_that_is_edited_or_cut_goes_on(logs, kept, in_place):
    logs.append(1000)
    logs.start(logs.log)
    lines = logs.log.read_bytes().splitlines(keepends=True)
    if kept.step:
        del lines[kept]
    else:
        lines = lines[kept]
    if not in_place:
        logs.log.unlink()
    logs.log.write_bytes(b"".join(lines) + logs.lines(10))
    assert logs.seen() == logs.written


def test_logs_that_are_joined_packed_or_unpacked_later(logs):
    first, second = logs.lines(300), logs.lines(300)
    (logs.folder / "a.log.gz").write_bytes(gzip.compress(first))
    (logs.folder / "b.log").write_bytes(second)
    logs.start()
    (logs.folder / "a.log").write_bytes(first + logs.lines(5))
    assert logs.seen() == logs.written
    (logs.folder / "all.log").write_bytes((logs.folder / "a.log").read_bytes() + second)
    with tarfile.open(logs.folder / "old.tar.gz", "w:gz") as archive:
        archive.add(logs.folder / "b.log", "b.log")
    assert logs.seen() == logs.written


def test_a_start_while_the_log_is_being_copied(logs):
    logs.append(500)
    text = logs.log.read_bytes()
    logs.append_text(text[:40_000], logs.folder / "access.log.1")
    logs.start()
    logs.append_text(text[40_000:], logs.folder / "access.log.1")
    os.truncate(logs.log, 0)
    logs.append()
    assert logs.seen() == logs.written


def test_keep_copies_counts_a_later_copy_but_not_a_rotation(logs):
    logs.append(100)
    logs.start(keep_copies=True)
    shutil.copy(logs.log, logs.folder / "copy.log")
    logs.copytruncate()
    assert logs.seen() == sorted(logs.written * 2)


@pytest.mark.parametrize("rotate", ["rename", "copytruncate"])
def test_identical_lines_are_all_real_across_rotations_and_servers(logs, rotate):
    line = (hit(url="/7") + "\n").encode()
    logs.append_text(line * 100)
    logs.start()
    for _ in range(2):
        getattr(logs, rotate)()
        logs.look()
        logs.append_text(line * 30)
        logs.look()
    logs.append_text(line * 10, logs.folder / "web2.log")
    assert len(logs.seen()) == 170


def test_a_request_and_its_twin_stay_two_through_later_rotations(logs):
    logs.append(30)
    logs.start()
    for _ in range(3):
        logs.append_text(twin := logs.lines(1))
        logs.look()
        logs.rename()
        logs.look()
        logs.append_text(twin + logs.lines(3))
    assert len(logs.seen()) == len(logs.written) + 3


def test_the_text_that_shows_a_new_files_format_is_freed_without_the_collector(logs):
    text = logs.lines(10_000)
    recognised("access.log", text, ParseOptions())  # which loads the formats
    gc.disable()
    tracemalloc.start()
    try:
        assert recognised("access.log", text, ParseOptions()).dialect.name == "combined"
        assert tracemalloc.get_traced_memory()[0] < len(text) // 4
    finally:
        tracemalloc.stop()
        gc.enable()
