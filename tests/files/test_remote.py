"""A real HDFS, which tests/services/hdfs.sh starts, and an S3 server that the tests start."""

import gc
import gzip
import os
import sys
import uuid

import pytest

import logkin
from logkin.files import remote
from logkin.files.disks import disk_of
from logkin.files.entries import walk
from tests.logs import free_port, hit, run, serving, traffic


@pytest.fixture(scope="session")
def hdfs():
    pytest.importorskip("hdfs_native", reason="needs the hdfs extra")
    return os.environ.get("LOGKIN_TEST_HDFS") or pytest.skip("needs a running HDFS, named in LOGKIN_TEST_HDFS")


@pytest.fixture(scope="session")
def s3():
    s3fs = pytest.importorskip("s3fs", reason="needs the s3 extra")
    pytest.importorskip("moto.server", reason="needs moto's S3 server")
    port = free_port()
    settings = {
        "ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "ACCESS_KEY_ID": "a",
        "SECRET_ACCESS_KEY": "b",
        "DEFAULT_REGION": "us-east-1",
        "EC2_METADATA_DISABLED": "true",
    }
    with (
        serving([sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", port], port),
        pytest.MonkeyPatch.context() as patch,
    ):
        for name, value in settings.items():
            patch.setenv(f"AWS_{name}", value)
        s3fs.S3FileSystem().mkdir("logs")
        yield "s3://logs"


@pytest.fixture(params=["hdfs", "s3"])
def root(request):
    root = f"{request.getfixturevalue(request.param)}/{uuid.uuid4().hex}"
    yield root
    disk_of(root).remove(root)


def put(url, content):
    with disk_of(url).create(url) as file:
        file.write(content)


def contents(folder):
    found = {}
    for entry in walk(disk_of(folder), disk_of(folder).entry(folder), hidden=True):
        with disk_of(folder).read(entry.path) as file:
            found[entry.path.removeprefix(folder)] = file.read().decode()
    return found


@pytest.mark.many_cases
def test_kpi_from_and_to_a_cluster(data, root):
    put(f"{root}/in/access.log", (data / "fens/access.log.10").read_bytes())
    arguments = ("kpi", f"{root}/in", "--page", "/about", "-o", f"{root}/out/")
    run(*arguments)
    written = contents(f"{root}/out")
    assert (written["/pv/part-00000"], written["/ip/part-00000"], written["/ip/_SUCCESS"]) == (
        "/about\t5\n",
        "/about\t4\n",
        "",
    )
    assert written["/time/part-00000"].startswith("2013091806\t111\n2013091807\t1003\n2013091808\t2040\n")
    assert "already exists" in run(*arguments, status=1).stderr
    run(*arguments, "--overwrite")
    assert contents(f"{root}/out") == written
    assert len(disk_of(root).children(root)) == 2


@pytest.mark.many_cases
def test_ranges_globs_and_hidden_files(root, write, tiny):
    text = "\r\n".join(traffic(800)).encode()
    for name, content in {
        "a.log": text,
        "b.log.gz": gzip.compress(text),
        "_SUCCESS": b"",
        ".a.crc": b"x",
        "_temporary/c.log": text,
    }.items():
        put(f"{root}/in/{name}", content)
    expected = logkin.clean(write(text), write(text)).rows()
    assert (
        logkin.clean(f"{root}/in/", strict=True).rows() == logkin.clean(f"{root}/i*/*", strict=True).rows() == expected
    )
    with pytest.raises(logkin.LogkinError, match="does not exist"):
        logkin.count(f"{root}/nope")


def test_files_of_every_job_and_a_store(root, write, tmp_path):
    logkin.ingest(tmp_path / "store", write(hit(), hit()))
    for path in filter(os.path.isfile, (tmp_path / "store").rglob("*")):
        put(f"{root}/{path.relative_to(tmp_path).as_posix()}", path.read_bytes())
    put(f"{root}/g.txt", b"A:C\nB:C\n")
    for _ in range(2):
        logkin.count(f"{root}/store", metrics="requests", output=f"{root}/out/n.csv")
    logkin.friends.pairs(f"{root}/g.txt", output=f"{root}/out/pairs/")
    assert contents(f"{root}/out") == {
        "/n.csv": "requests\n2\n",
        "/pairs/part-00000": "A-B\tC\n",
        "/pairs/_SUCCESS": "",
    }
    logkin.clean(f"{root}/store", output=f"{root}/hits.parquet")
    assert logkin.count(f"{root}/hits.parquet", by="url", metrics="requests").rows() == [("/", 2)]
    with pytest.raises(logkin.LogkinError, match="is an input"):
        logkin.friends.pairs(f"{root}/g.txt", output=f"{root}/g.txt")


def test_spark_reads_and_writes_hdfs(hdfs, session, tiny):
    root, lines = f"{hdfs}/{uuid.uuid4().hex}", [hit(url=f"/{number}") for number in range(900)]
    put(f"{root}/a.log", "\n".join(lines).encode())
    logkin.clean(f"{root}/a.log", fields="url", output=f"{root}/out/", spark=session)
    written = contents(f"{root}/out")
    assert set(written) == {"/_SUCCESS", "/part-00000", "/part-00001"}
    assert "".join(written[name] for name in sorted(written)) == "".join(f"/{number}\n" for number in range(900))


def test_a_denied_path_is_an_error_and_leaves_nothing(hdfs, write):
    root = f"{hdfs}/{uuid.uuid4().hex}"
    put(f"{root}/a.log", hit().encode())
    done = run(
        "kpi", f"{root}/a.log", "-o", f"{root}/out/", status=1, env={**os.environ, "HADOOP_USER_NAME": "stranger"}
    )
    assert "Permission denied" in done.stderr
    assert list(contents(root)) == ["/a.log"]


def test_the_default_namenode_comes_from_the_hadoop_settings(hdfs, write, tmp_path):
    name = uuid.uuid4().hex
    put(f"{hdfs}/{name}", hit().encode())
    write(
        f"<configuration><property><name>fs.defaultFS</name><value>{hdfs}</value></property></configuration>",
        name="core-site.xml",
    )
    done = run(
        "count", f"hdfs:///{name}", "--metrics", "requests", env={**os.environ, "HADOOP_CONF_DIR": str(tmp_path)}
    )
    assert done.stdout == "requests\n1\n"


def test_an_unreachable_namenode_is_an_error(monkeypatch):
    pytest.importorskip("hdfs_native", reason="needs the hdfs extra")
    monkeypatch.setattr(remote, "FIRST_ANSWER_SECONDS", 1)
    with pytest.raises(logkin.LogkinError, match=r"cannot read hdfs://127\.0\.0\.1"):
        logkin.count(f"hdfs://127.0.0.1:{free_port()}/logs")


def test_a_missing_extra_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "s3fs", None)
    with pytest.raises(logkin.LogkinError, match=r"pip install '\.\[s3\]'"):
        logkin.count("s3://no-extra/logs")


@pytest.fixture
def folder(s3):
    """A folder whose keys no file system could hold. Each log has one hit, whose URL is its key."""
    import s3fs

    files, name = s3fs.S3FileSystem(), uuid.uuid4().hex
    for key in ["in/a.log", "in//b.log", "in///c.log", "in/sub//d.log", "in//sub/e.log", "in//.f.log"]:
        files.call_s3("put_object", Bucket="logs", Key=f"{name}/{key}", Body=hit(url=f"/{key}").encode())
    for marker in ["in", "in/", "in//", "in/sub"]:
        files.call_s3("put_object", Bucket="logs", Key=f"{name}/{marker}", Body=b"")
    return f"{s3}/{name}"


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        *((path, "abcde") for path in ["", "in", "in/", "i*", "in/*", "in/**", "**/*.log"]),
        ("in/*.log", "abc"),
        ("*/[ab].log", "ab"),
        ("in/b*", "b"),
        ("in/s*/*.log", "de"),
        ("in//b.log", "b"),
    ],
)
@pytest.mark.many_cases
def test_doubled_slashes_and_empty_markers_hide_no_object(folder, path, expected):
    urls = logkin.clean(f"{folder}/{path}", strict=True)["url"]
    assert "".join(sorted(url[-5] for url in urls)) == expected


def test_a_folder_of_more_objects_than_one_answer_lists(folder, monkeypatch):
    monkeypatch.setattr("logkin.files.s3.KEYS_AT_ONCE", 1)
    assert len(logkin.clean(folder)) == 5


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out.xlsx", "out.jsonl", "out/"])
@pytest.mark.parametrize("failing", ["PutObject", "CreateMultipartUpload", "UploadPart"])
@pytest.mark.many_cases
def test_a_failed_upload_is_an_error_and_leaves_nothing(s3, write, monkeypatch, name, failing):
    import s3fs
    from aiobotocore.client import AioBaseClient
    from botocore.exceptions import EndpointConnectionError

    call = AioBaseClient._make_api_call

    async def cut_off(self, method, *arguments, **options):
        if method == failing:
            raise EndpointConnectionError(endpoint_url="the server")
        return await call(self, method, *arguments, **options)

    root = f"{s3}/{uuid.uuid4().hex}"
    monkeypatch.setattr(AioBaseClient, "_make_api_call", cut_off)
    if failing != "PutObject":  # only a file of several parts needs the others
        monkeypatch.setattr(s3fs.S3File, "blocksize", property(lambda _: 10, lambda *_: None), raising=False)
    with pytest.raises(logkin.LogkinError, match=f"cannot write {root}/.*Could not connect"):
        logkin.clean(write(hit(), hit()), output=f"{root}/{name}")
    gc.collect()
    assert disk_of(root).entry(root) is None
    assert "Uploads" not in s3fs.S3FileSystem().call_s3("list_multipart_uploads", Bucket="logs", Prefix=root[10:])


def test_a_missing_bucket_is_an_error(s3, write):
    assert "cannot write s3://nope/out.csv" in run("clean", write(hit()), "-o", "s3://nope/out.csv", status=1).stderr
