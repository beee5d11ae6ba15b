"""`--follow` and live pipes, as processes."""

import gzip
import os
import pty
import signal
import subprocess
from contextlib import contextmanager
from threading import Thread

import pytest

import logkin
from tests.conduct.clients import readers, scanner
from tests.logs import COMMAND, hit, run, wait_for


@contextmanager
def running(*arguments, terminal=False):
    """The process, and a function that gives all that it has printed."""
    ours, theirs = pty.openpty() if terminal else os.pipe()
    printed = bytearray()

    def collect():
        try:
            while data := os.read(ours, 1 << 16):
                printed.extend(data)
        except OSError:  # a terminal's end
            return

    pipes = {"stdin": subprocess.PIPE, "stdout": theirs, "stderr": subprocess.PIPE}
    with subprocess.Popen([*COMMAND, *map(str, arguments)], bufsize=0, **pipes) as process:
        os.close(theirs)
        Thread(target=collect, daemon=True).start()
        try:
            yield process, lambda: printed.decode(errors="replace")
        finally:
            process.kill()


def text(*lines):
    return "".join(f"{line}\n" for line in lines).encode()


def append(log, *lines):
    with log.open("ab") as file:
        file.write(text(*lines))


def test_clean_prints_a_live_pipes_rows_at_once():
    with running("clean", "-", "--fields", "url,status") as (process, printed):
        process.stdin.write(text("nginx is starting"))
        for number in range(3):
            process.stdin.write(text(hit(url=f"/{number}")))
            wait_for(lambda number=number: f"/{number},200\n" in printed())
        process.stdin.write(hit(url="/last").encode())
        process.stdin.close()
        assert process.wait(30) == 0
        wait_for(lambda: printed() == "url,status\n/0,200\n/1,200\n/2,200\n/last,200\n")


def test_a_live_pipe_is_judged_from_the_lines_so_far():
    with running("clean", "-", "--fields", "url,bot_reason", "--where", "ip = '203.0.113.9'") as (process, printed):
        first, *probes = scanner()
        process.stdin.write(text(*readers(), first))
        wait_for(lambda: "/about,\n" in printed())
        process.stdin.write(text(*probes))
        wait_for(lambda: "/.aws/credentials,scanner\n" in printed())


def test_a_compressed_pipe_that_pauses_is_read_whole():
    data = gzip.compress(text(*(hit(url=f"/{number}") for number in range(500))))
    with running("clean", "-", "--fields", "url") as (process, printed):
        process.stdin.write(data[:200])
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(2)
        process.stdin.write(data[200:])
        process.stdin.close()
        wait_for(lambda: printed().split() == ["url", *(f"/{number}" for number in range(500))])


def test_clean_follows_a_file_until_its_limit(write):
    log = write(hit(url="/old", status=500), hit())
    with running("clean", log, "--follow", "--where", "status = 500", "--fields", "url", "--limit", 2) as (
        process,
        printed,
    ):
        wait_for(lambda: printed() == "url\n/old\n")
        append(log, hit(), "garbage", hit(url="/new", status=500), hit(url="/more", status=500))
        assert process.wait(30) == 0
        wait_for(lambda: printed() == "url\n/old\n/new\n")
        assert b"rejected a line of" in process.stderr.read()


def test_the_api_gives_frames_as_lines_arrive(write):
    log = write(hit(url="/a"))
    frames = logkin.clean(log, follow=True, fields="ip,url", anonymize=True)
    assert next(frames).rows() == [("192.0.2.0", "/a")]
    append(log, hit(url="/b?secret=1"))
    assert next(frames).rows() == [("192.0.2.0", "/b")]
    frames.close()


@pytest.mark.parametrize("terminal", [False, True])
@pytest.mark.many_cases
def test_report_draws_again_and_ends_on_ctrl_c(write, terminal):
    log = write(hit(url="/first"))
    with running("report", log, "--follow", terminal=terminal) as (process, printed):
        wait_for(lambda: "/first" in printed())
        append(log, hit(url="/second"))
        wait_for(lambda: "/second" in printed())
        assert printed().count("\x1b[H") == (2 if terminal else 0)
        process.send_signal(signal.SIGINT)
        assert process.wait(10) == 130


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["clean", "--sort"], "has no end"),
        (["clean", "-o", "x.csv"], "Use > FILE"),
        (["clean", "--format", "json"], "jsonl"),
        (["clean", "--spark", "local"], "--spark does not work"),
        (["clean", "--encoding", "utf-16"], "UTF-16"),
        (["report", "-o", "x.html"], "logkin serve"),
    ],
)
@pytest.mark.many_cases
def test_what_cannot_be_followed_is_refused(write, tmp_path, arguments, words):
    assert words in run(*arguments, write(hit()), "--follow", status=2, cwd=tmp_path).stderr
