"""Small and gzip logs that one worker reads together."""

import gzip
import io
from random import Random

import polars as pl
import pytest

import logkin
from logkin.files.joined_text import JoinedText
from tests.logs import hit

pytestmark = pytest.mark.filterwarnings("ignore::logkin.LogkinWarning")


@pytest.mark.parametrize("seed", range(20))
def test_joined_texts_read_and_seek_like_one_file(seed):
    random = Random(seed)
    texts = [[bytes(random.choices(b"ab\n", k=random.randrange(9))) for _ in range(3)] for _ in range(5)]
    wholes = [text + b"\n" * (text[-1:] not in b"\n") for text in map(b"".join, texts)]
    joined, expected = JoinedText([text.copy for text in texts]), b"".join(wholes)
    with io.BufferedReader(joined, 4) as file:
        for _ in range(30):
            start, size = random.randint(0, len(expected)), random.randrange(30)
            file.seek(start)
            assert file.read(size) == expected[start : start + size]
        file.read()
    assert joined.line_counts == [text.count(b"\n") for text in wholes]


def test_a_text_that_grows_is_read_again_as_it_was():
    first = [b"one\ntw"]
    with io.BufferedReader(JoinedText([first.copy, lambda: [b"three\n"]]), 2) as file:
        assert file.read() == b"one\ntw\nthree\n"
        first.append(b"o\nmore\n")
        file.seek(0)
        assert file.read() == b"one\ntw\nthree\n"


def test_rotated_gzip_files_keep_their_order_their_odd_lines_and_their_line_numbers(tmp_path, engine):
    def day(number):
        lines = [hit(url=f"/{number}/{n}", at=number * 86400 + n) for n in range(300)]
        lines[100] = hit(url=f"/{number}/100", at=number * 86400 + 100, user="Ana Lee")  # the scanner declines it
        return "\n".join([*lines[:200], "x" * (3_000_000 if number == 1 else 9), *lines[200:]]).encode()

    (logs := tmp_path / "logs").mkdir()
    (logs / "access.log.3.gz").write_bytes(gzip.compress(b"\xef\xbb\xbf" + day(0)))
    (logs / "access.log.2.gz").write_bytes(gzip.compress(day(1)[:-50]) + gzip.compress(day(1)[-50:]))  # two members
    (logs / "access.log.1").write_bytes(day(2))
    hits = logkin.clean(logs, fields="url", rejects=tmp_path / "rejects.csv", **engine)
    assert hits["url"].to_list() == [f"/{number}/{n}" for number in range(3) for n in range(300)]
    rejects = pl.read_csv(tmp_path / "rejects.csv")
    assert [(name.rpartition("/")[2], line) for name, line in rejects["file", "line"].rows()] == [
        (f"access.log.{ending}", 201) for ending in ("3.gz", "2.gz", "1")
    ]
