import bz2
import gzip
import lzma
import os
import subprocess
import sys
from importlib import import_module

import pytest
from hypothesis import given
from hypothesis import strategies as st

import logkin
from logkin.files import blocks
from logkin.files.sources import find_sources
from tests.logs import hit, run

TEXT = "".join(hit(url=f"/{number}", at=number) + "\n" for number in range(3000)).encode()


def zstd(data):
    library = import_module("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")
    return library.compress(data, options={library.CompressionParameter.checksum_flag: 1})


@pytest.fixture(params=[gzip.compress, bz2.compress, lzma.compress, zstd], ids=["gzip", "bzip2", "xz", "zstd"])
def packed(request):
    return request.param(TEXT)


@pytest.mark.many_cases
def test_compression_is_told_by_content_in_files_and_pipes(write, packed):
    assert logkin.count(write(packed, packed), metrics="requests").item() == 6000
    assert run("count", "-", "--metrics", "requests", input=packed, encoding=None).stdout == b"requests\n3000\n"


@pytest.mark.parametrize("harm", [lambda data: data[:-40], lambda data: data[:200] + bytes(50) + data[250:]])
def test_a_damaged_archive_is_an_error_that_names_it(write, packed, harm):
    with pytest.raises(logkin.LogkinError, match=r"0\.log is cut short or damaged"):
        logkin.count(write(harm(packed)))


def test_rotated_logs_come_oldest_first_and_once_each(write, tmp_path):
    names = ["access.log.10.gz", "access.log.2.gz", "access.log.1", "access.log", "sub/x.log"]
    for name in [*names, ".hidden", "_SUCCESS", "_temporary/part"]:
        write(hit(url=f"/{name}"), name=name)
    os.link(tmp_path / "access.log", tmp_path / "sub" / "same.log")
    urls = logkin.clean(tmp_path, tmp_path / "access.log.1", tmp_path / "*.gz")["url"]
    assert urls.to_list() == [f"/{name}" for name in names]


def test_a_name_with_brackets_is_no_glob(write):
    assert len(logkin.clean(write(hit(), name="a[1].log"))) == 1


@pytest.mark.parametrize(
    ("name", "message"), [("nope.log", "does not exist"), ("*.gz", "no file matches"), ("", "no files")]
)
def test_a_missing_input_is_named(tmp_path, name, message):
    error = run("count", tmp_path / name, status=1).stderr
    assert message in error
    assert str(tmp_path) in error


# Root may read everything, so the child gives that up, once it has loaded its code and is in the folder.
WITHOUT_PRIVILEGES = """
import os, sys
from logkin import LogkinError
from logkin.files.sources import find_sources
if os.getuid() == 0:
    os.setgroups([])
    os.setgid(65534)
    os.setuid(65534)
try:
    print(*(source.path for source in find_sources(sys.argv[1:])))
except LogkinError as error:
    print(error)
"""
DENIED = "cannot read logs/b/shut: Permission denied."


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
@pytest.mark.parametrize(
    ("pattern", "mode", "expected"),
    [
        *((pattern, 0, DENIED) for pattern in ["logs", "logs/*", "logs/**", "logs/*/*/x.log"]),
        ("logs/b/shut/*", 0, DENIED.replace("shut", "shut/*")),
        ("logs", 0o444, DENIED.replace("shut", "shut/x.log")),
        *((pattern, mode, DENIED) for pattern in ["logs/*/*/*.log", "**/*.log"] for mode in (0, 0o111, 0o444)),
        ("logs/*/*.log", 0, "logs/a/x.log"),
        ("logs/a*/**/*.log", 0, "logs/a/x.log"),
        ("logs/*/*/x.log", 0o111, "logs/b/shut/x.log"),
    ],
)
@pytest.mark.many_cases
def test_a_folder_that_must_be_searched_and_cannot_be_is_an_error(write, tmp_path, pattern, mode, expected):
    write(hit(), name="logs/a/x.log")
    shut = write(hit(), name="logs/b/shut/x.log").parent
    tmp_path.chmod(0o755)
    shut.chmod(mode)
    command = [sys.executable, "-c", WITHOUT_PRIVILEGES, pattern]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    shut.chmod(0o755)
    assert (done.stdout.strip(), done.stderr) == (expected, "")


@given(st.lists(st.text("ab\r", max_size=30), max_size=20), st.booleans(), st.integers(1, 50))
def test_ranges_and_blocks_cover_each_line_once(write, monkeypatch, lines, ends_line, size):
    text = ("\n".join(lines) + "\n" * ends_line).encode()
    (source,) = find_sources([str(write(text))])
    with source.open() as file:
        edges = [blocks.whole_lines(file, at, min(at + size, len(text)), len(text)) for at in range(0, len(text), size)]
        ranges = [blocks.read_lines(file, start, end, 40) for start, end in edges]
    monkeypatch.setattr(blocks, "BLOCK_SIZE", size)
    with blocks.open_stream(source) as stream:
        for parts in (list(filter(None, ranges)), list(blocks.blocks(stream, 40))):
            assert b"".join(parts) == text
            assert all(part.endswith(b"\n") for part in parts[:-1])
