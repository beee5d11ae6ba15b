import gzip
import os
import sys

import polars as pl
import pytest

import logkin
from tests.logs import COMMAND, hit, peak_of, run

ERROR_LINE = "2026/03/02 10:00:00 [error] 7#7: *1 open() failed (2: No such file or directory)"
BAD = {
    hit(at="31/Feb/2026:10:00:00 +0000"): "impossible time",
    hit(at="02/Mar/2026:25:00:00 +0000"): "impossible time",
    hit(at="02/Mar/2026:10:00:00 +9900"): "impossible time",
    hit(size=10**30): "impossible size",
    hit(status=99999): "impossible status",
    "\0" * 300: "NUL bytes",
    hit(url="/" + "x" * 2**20): "longer than 1 MiB",
    hit()[:60]: "fits no format",
    hit()[:-30] + hit(): "two records on one line",
    ERROR_LINE: "fits no format",
    '{"time":"2026-03-02T10:00:00Z","uri":"/","status":200,"a":'
    + "[" * 99999
    + "]" * 99999
    + "}": "JSON nested too deeply",
}


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.many_cases
def test_each_bad_line_has_its_place_and_reason(write, tmp_path, engine, pack):
    lines = [hit(), "", "# a note", *(line for bad in BAD for line in (bad, hit()))]
    log = write(pack("".join(line + "\n" for line in lines).encode()))
    with pytest.warns(logkin.LogkinWarning, match=f"rejected {len(BAD)} of {len(lines)} lines .*line 4 ") as caught:
        assert len(logkin.clean(log, rejects=tmp_path / "bad.jsonl", **engine)) == len(BAD) + 1
    assert caught[0].filename == __file__
    expected = [(str(log), 4 + 2 * index, reason, line[: 2**20]) for index, (line, reason) in enumerate(BAD.items())]
    assert pl.read_ndjson(tmp_path / "bad.jsonl").rows() == expected


def test_line_numbers_start_again_in_each_small_file(write, tmp_path):
    logs = [write(hit(), "bad"), write(hit().encode()), write(hit(), hit(), b"worse")]
    with pytest.warns(logkin.LogkinWarning):
        logkin.count(logs, rejects=tmp_path / "bad.csv")
    assert pl.read_csv(tmp_path / "bad.csv").select("file", "line").rows() == [(str(logs[0]), 2), (str(logs[2]), 3)]


def test_strict_fails_and_writes_nothing(write, tmp_path):
    assert "line 2" in run("clean", write(hit(), "bad"), "--strict", "-o", tmp_path / "out.csv", status=1).stderr
    assert os.listdir(tmp_path) == ["0.log"]


def test_invalid_bytes_are_replaced(write):
    assert logkin.clean(write(hit(url="/caf@").encode().replace(b"@", b"\xe9")))["url"].item() == "/caf\ufffd"


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252", "utf-8-sig"])
def test_another_encoding_is_read_when_named(write, encoding):
    assert logkin.clean(write((hit(url="/café") + "\r\n").encode(encoding)), encoding=encoding)["url"].item() == "/café"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ((hit() + "\n").encode("utf-16"), "--encoding utf-16"),
        ((hit() + "\r").encode() * 5, "bare CR"),
        (b"#Fields: date time cs-uri-stem sc-status\r2026-03-01 10:00:00 / 200\r", "bare CR"),
        (b"#Software: IIS\r#Fields: date time cs-uri-stem sc-status\r2026-03-01 10:00:00 / 200\r", "bare CR"),
        ((f"# a comment\r{hit()}\r").encode(), "bare CR"),
        (b'[\n  {\n    "status": 200\n  }\n]', "JSON array"),
    ],
)
def test_a_file_saved_another_way_names_the_cause(write, content, message):
    with pytest.raises(logkin.LogkinError, match=message):
        logkin.clean(write(content))


def test_pasted_lines_are_read(write):
    record = '{"time":"2026-03-02T10:00:00Z","uri":"/","status":200},'
    assert len(logkin.clean(write(hit(), hit().replace(" ", "\xa0"), record), strict=True)) == 3


def test_a_file_that_is_no_log_is_skipped_only_in_a_folder(write, tmp_path):
    errors = write(ERROR_LINE, name="error.log")
    assert "no known log format fits" in run("count", tmp_path, status=1).stderr
    write(hit(), name="access.log")
    done = run("count", tmp_path, "--metrics", "requests")
    assert done.stdout == "requests\n1\n"
    assert "skipped 1 file" in done.stderr
    assert ERROR_LINE in run("count", errors, status=1).stderr
    assert "error.log" in run("count", tmp_path, "--strict", status=1).stderr


def test_a_long_banner_does_not_defeat_detection(write):
    with pytest.warns(logkin.LogkinWarning, match="rejected 30,000"):
        assert len(logkin.clean(write(*[ERROR_LINE] * 30000, hit()))) == 1


def test_a_hole_left_by_copytruncate_loses_no_line(write, tiny):
    assert len(logkin.clean(write(bytes(5 << 20), hit(), hit()), strict=True)) == 2


@pytest.mark.parametrize("content", [b"", b"\n\n", gzip.compress(b"", mtime=0), b"#Software: IIS\n"])
@pytest.mark.many_cases
def test_an_empty_log_gives_empty_tables(write, tmp_path, content):
    log = write(content)
    assert logkin.clean(log, unique=True).shape == (0, 5)
    assert logkin.count(log, by="path,channel", metrics="visits,p50_ms").shape == (0, 4)
    assert logkin.count(log).rows() == [(0, 0, 0, 0, 0)]
    assert [len(table) for table in logkin.kpi(log).values()] == [0] * 5
    for name in ("r.html", "r.json", "r.xlsx"):
        logkin.report(log, output=tmp_path / name)
    assert "0 kept, 0 rejected" in run("report", log).stdout


@pytest.mark.skipif(sys.platform != "linux", reason="needs a peak in kilobytes")
@pytest.mark.parametrize("job", [["count"], ["friends", "pairs"]])
def test_a_gigabyte_without_a_newline_is_refused_in_little_memory(write, job):
    bomb = write(gzip.compress(b"x" * 2**24) * 64)
    megabytes, errors = peak_of(*COMMAND, *job, bomb)
    assert "Error" in errors and "longer than the limit" in errors
    assert megabytes <= 600
