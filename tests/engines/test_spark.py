import glob
import gzip
import json
import os
import subprocess
import sys
import urllib.request
from contextlib import ExitStack, suppress
from pathlib import Path

import polars as pl
import pytest

import logkin
from logkin.engines import spark
from tests.logs import COMMAND, ROOT, free_port, hit, run, serving, traffic, wait_for


@pytest.mark.always
def test_a_job_runs_on_spark(write, session):
    log = write(hit(ip="192.0.2.1", url="/a"), hit(ip="192.0.2.1", url="/a"), hit(ip="192.0.2.2", url="/a"))
    assert logkin.count(log, by="url", metrics=["requests", "ips"], spark=session).rows() == [("/a", 3, 2)]


def test_mixed_inputs_give_equal_results(write, tmp_path, engine):
    text = "".join(f"{hit(url=f'/{number % 7}')}\r\n" for number in range(700)).encode()
    write(text, name="in/a.log")
    write(gzip.compress(text), name="in/b.gz")
    write(
        "#Fields: date time c-ip cs-uri-stem sc-status",
        *["2026-03-02 10:00:00 192.0.2.9 /0 200"] * 900,
        name="in/c.log",
    )
    tables = logkin.kpi(tmp_path / "in", strict=True, **engine)
    assert tables["pv"].rows() == [("/0", 1100), *((f"/{number}", 200) for number in range(1, 7))]
    assert tables["ip"].row(0) == ("/0", 2)


def test_large_results_are_sorted_and_written_by_the_workers(write, tmp_path, session, tiny, monkeypatch):
    monkeypatch.setattr(spark, "SMALL", 0)
    log = write(*traffic(2000))
    for number, (job, options) in enumerate(
        [
            (logkin.clean, {"fields": "all", "sort": True}),
            (logkin.clean, {"fields": "all", "unique": True}),
            (logkin.clean, {"fields": "ip,status", "sort": True, "unique": True}),
            (logkin.count, {"by": "url,ip"}),
        ]
    ):
        job(log, output=f"{tmp_path}/{number}/", format="parquet", spark=session, **options)
        parts = sorted(tmp_path.glob(f"{number}/part-*"))
        assert len(parts) > 1
        assert pl.concat(map(pl.read_parquet, parts)).rows() == job(log, **options).rows()


def test_a_workers_error_comes_back_as_ours(write, tmp_path, session):
    log = write(gzip.compress("\n".join(traffic(20000)).encode())[:-99])
    with pytest.raises(logkin.LogkinError, match=r"^\S+0\.log is cut short"):
        logkin.clean(log, output=f"{tmp_path}/out/", spark=session)
    assert os.listdir(tmp_path) == ["0.log"]


def test_spark_reads_a_store(write, tmp_path, session):
    logkin.ingest(tmp_path / "store", write(hit(), hit(status=404)))
    hits = session.read.option("mergeSchema", "true").parquet(str(tmp_path / "store/hits"))
    assert sorted(row.status for row in hits.select("status", "time").collect()) == [200, 404]


def test_an_unreachable_master_is_an_error(pyspark, write, tmp_path):
    done = run("kpi", write(hit()), "--spark", f"spark://127.0.0.1:{free_port()}", "-o", f"{tmp_path}/out/", status=1)
    assert "cannot reach the Spark master" in done.stderr
    assert os.listdir(tmp_path) == ["0.log"]


@pytest.fixture
def launch(pyspark, tmp_path):
    """Spark's scripts, and the environment for them."""
    home = Path(pyspark.__file__).parent
    settings = {"SPARK_HOME": str(home), "PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_DIRS": str(tmp_path)}
    return home / "bin", {**os.environ, **settings}


def test_spark_submit_keeps_its_own_settings(launch, write, tmp_path):
    scripts, env = launch
    (tmp_path / "events").mkdir()
    settings = [
        "--master",
        "local[1]",
        "--name",
        "mine",
        "--conf",
        "spark.eventLog.enabled=true",
        "--conf",
        f"spark.eventLog.dir={tmp_path}/events",
        "--conf",
        "spark.eventLog.compress=false",
    ]
    job = [
        ROOT / "src/logkin/__main__.py",
        "count",
        write(hit()),
        "--metrics",
        "ips",
        "--spark",
        "submit",
        "-o",
        tmp_path / "n.csv",
    ]
    subprocess.run([scripts / "spark-submit", *settings, *job], env=env, check=True, capture_output=True)
    assert (tmp_path / "n.csv").read_text() == "ips\n1\n"
    events = "".join(path.read_text() for path in tmp_path.glob("events/*/events_*"))
    assert '"App Name":"mine"' in events
    assert '"spark.master":"local[1]"' in events


def session_writing_in(folder):
    """That of a process which has the draft of a part open."""
    if any(folder.glob(".logkin-*/.logkin-*")):
        for link in glob.glob("/proc/[0-9]*/fd/*"):
            with suppress(OSError):
                if os.readlink(link).startswith(f"{folder}/.logkin-"):
                    return os.getsid(int(link.split("/")[2]))
    return None


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_a_worker_killed_mid_job_changes_nothing(launch, write, tmp_path):
    scripts, env = launch
    text = "".join(f"{line}\n" for line in traffic(60_000)).encode()
    log = write(*[text] * 24)
    port, page = free_port(), free_port()
    master = f"spark://127.0.0.1:{port}"

    def daemon(name, *options):
        return [scripts / "spark-class", f"org.apache.spark.deploy.{name}", "--host", "127.0.0.1", *options]

    def workers_alive():
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
            f"http://127.0.0.1:{page}/json/"
        ) as answer:
            return json.load(answer)["aliveworkers"]

    with ExitStack() as stack:
        env["SPARK_MASTER_OPTS"] = "-Dspark.master.rest.enabled=false"
        stack.enter_context(serving(daemon("master.Master", "--port", port, "--webui-port", page), page, env=env))
        workers = []
        for number in range(2):
            own = free_port()
            command = daemon(
                "worker.Worker",
                "--port",
                own,
                "--webui-port",
                0,
                "-c",
                1,
                "-m",
                "1g",
                "-d",
                tmp_path / f"w{number}",
                master,
            )
            workers.append(stack.enter_context(serving(command, own, env=env, start_new_session=True)))
        wait_for(lambda: workers_alive() == 2)
        arguments = ["clean", log.name, "--fields", "ip,url,browser", "-o"]
        job = stack.enter_context(
            subprocess.Popen([*COMMAND, *arguments, "out/", "--spark", master], cwd=tmp_path, env=env)
        )
        writer = wait_for(lambda: session_writing_in(tmp_path) or job.poll() is not None, 120)
        assert writer in [worker.pid for worker in workers], "a worker must be writing"
        os.killpg(writer, 9)
        assert job.wait(180) == 0
        assert workers_alive() == 1
    run(*arguments, "local/", cwd=tmp_path)
    assert sorted(os.listdir(tmp_path / "out")) == ["_SUCCESS", "part-00000", "part-00001"]
    assert (
        b"".join(path.read_bytes() for path in sorted(tmp_path.glob("out/part-*")))
        == (tmp_path / "local/part-00000").read_bytes()
    )
