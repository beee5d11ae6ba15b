import gzip
import io
import tarfile
import zipfile

import pytest
from xopen import xopen

import logkin
from logkin.files import contents
from tests.logs import hit, run


def log(*urls):
    return "".join(hit(url=url) + "\n" for url in urls).encode()


MEMBERS = {
    "./logs/access.log": log("/3"),
    "./logs/access.log.1": log("/2").rstrip(),
    "./logs/access.log.2.gz": gzip.compress(log("/0", "/1")),
    "./logs/.swap": log("/hidden"),
    "__MACOSX/logs/access.log": log("/hidden"),
}
URLS = ["/0", "/1", "/2", "/3"]


@pytest.fixture
def pack(tmp_path):
    """The archive's name says nothing of its kind."""

    def pack(kind, members=MEMBERS):
        path = tmp_path / f"logs.{kind}"
        if kind == "zip":
            with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
                for name, data in members.items():
                    archive.writestr(name, data)
        else:
            with xopen(path, "wb", threads=0) as file, tarfile.open(fileobj=file, mode="w|") as archive:
                for name, data in members.items():
                    info = tarfile.TarInfo(name)
                    info.size = len(data)
                    archive.addfile(info, io.BytesIO(data))
        return path.rename(tmp_path / "bundle")

    return pack


@pytest.mark.parametrize("kind", ["tar", "tar.gz", "tar.xz", "tar.zst", "zip"])
@pytest.mark.many_cases
def test_an_archive_is_a_folder(pack, kind, tmp_path):
    archive = pack(kind)
    assert logkin.clean(archive, strict=True)["url"].to_list() == URLS
    assert logkin.formats(archive)["file"].to_list() == [
        f"{archive}/logs/access.log{end}" for end in (".2.gz", ".1", "")
    ]
    assert [logkin.ingest(tmp_path / "store", archive)["added"].item() for _ in range(2)] == [4, 0]


@pytest.mark.parametrize("kind", ["tar.gz", "zip"])
def test_an_archive_comes_through_a_pipe(pack, kind):
    done = run("clean", "-", "--fields", "url", "--no-header", input=pack(kind).read_bytes(), encoding=None)
    assert done.stdout.decode().split() == URLS


@pytest.mark.parametrize("kind", ["tar.gz", "zip"])
def test_large_members_and_their_copies(pack, kind, engine):
    lines = "".join(hit(ip=f"192.0.2.{n % 200}", url=f"/{n}", at=n) + "\n" for n in range(900)).encode()
    archive = pack(kind, {"a.log": lines, "b.log.gz": gzip.compress(lines), "c.log": log("/last")})
    assert logkin.clean(archive, **engine)["url"].to_list() == [*(f"/{n}" for n in range(900)), "/last"]


def test_a_compressed_tar_is_decompressed_once(pack, monkeypatch):
    archive, opened, real = pack("tar.gz", {f"{n}.log": log(f"/{n}") for n in range(50)}), [], contents.open_stream
    monkeypatch.setattr(contents, "open_stream", lambda source: opened.append(source.path) or real(source))
    assert len(logkin.clean(archive)) == 50
    assert opened.count(str(archive)) == 2  # the first time only for its first bytes


def test_a_member_that_is_no_log_is_skipped_by_name(pack):
    with pytest.warns(logkin.LogkinWarning, match="bundle/README"):
        assert len(logkin.clean(pack("tar", {"README": b"Our logs.\n", "a.log": log("/")}))) == 1


def test_archives_within_and_after_each_other(pack, write):
    inner = pack("tar.gz").read_bytes()
    assert logkin.clean(pack("zip", {"inner.tgz": inner}))["url"].to_list() == URLS
    joined = write(*(pack("tar", {name: log(f"/{name}")}).read_bytes() for name in "ab"))
    assert logkin.clean(joined)["url"].to_list() == ["/a", "/b"]


@pytest.mark.parametrize(("kind", "size"), [("tar", 600), ("tar", 1024), ("tar", 1100), ("tar.gz", -6), ("zip", -30)])
def test_a_truncated_archive_is_an_error(pack, write, kind, size):
    with pytest.raises(logkin.LogkinError, match=r"0\.log is cut short or damaged"):
        logkin.count(write(pack(kind).read_bytes()[:size]))


def test_an_encrypted_archive_is_an_error(pack, write):
    data = bytearray(pack("zip").read_bytes())
    data[data.index(b"PK\x01\x02") + 8] |= 1  # APPNOTE 4.4.4: bit 0 of the general purpose flags
    with pytest.raises(logkin.LogkinError, match="is encrypted"):
        logkin.count(write(bytes(data)))


def test_an_output_never_replaces_the_archive(pack):
    archive = pack("tar")
    with pytest.raises(logkin.LogkinError, match="input"):
        logkin.clean(archive, output=archive, format="csv")


def test_a_workbook_is_no_folder(write, tmp_path):
    logkin.clean(write(hit()), output=tmp_path / "hits.xlsx")
    with pytest.raises(logkin.LogkinError, match="is a workbook"):
        logkin.count(tmp_path / "hits.xlsx")
