"""Times logkin beside its peers, as whole processes: `python -m bench [SECTION...]`.

Inputs are made once, in build/bench or LOGKIN_BENCH. This process imports nothing large, since a child's peak
memory starts at its parent's.
"""

import compileall
import json
import os
import re
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from datetime import datetime, timedelta
from importlib.util import find_spec
from itertools import count
from pathlib import Path

from bench import live as dashboard
from bench.jobs import JOBS, arguments

ROOT = Path(__file__).parent.parent
FOLDER = Path(os.environ.get("LOGKIN_BENCH", ROOT / "build/bench")).absolute()
OUT = FOLDER / "out"
PYTHON = sys.executable
QUICK_SECONDS = 6  # a quicker command runs three times, and its best run counts
FORMATS = """common vhost_combined main combined_extra ingress-nginx traefik alb elb s3 haproxy envoy w3c cloudfront
json caddy traefik_json cloudflare squid cloudstorage custom""".split()
DETECTED = ("combined", "alb", "json", "caddy", "custom", "combined_extra")
UNUSUAL = ("one-address", "every-url", "every-agent", "long-lines", "ipv6", "shuffled", "gz", "zst", "year")
ON_UNUSUAL = ("report", "report to html", "count --by path", "clean to csv", "ingest")
MOST_SLOW = {"every-url": 3, "every-agent": 8}
CUSTOM = (
    '$time_iso8601|$remote_addr|$status|$body_bytes_sent|$request_time|"$request"|"$http_referer"|"$http_user_agent"'
)


@dataclass(frozen=True)
class Timing:
    seconds: float
    megabytes: int
    own_megabytes: int  # without mapped files, as --memory counts. It is sampled, and 0 unless asked for


def need(name):
    if not (FOLDER / name).exists():
        subprocess.run([PYTHON, "-m", "bench.inputs", FOLDER, name], check=True)
    return FOLDER / name


def cached(path):
    """Read a file into the page cache."""
    subprocess.run(["wc", "-l", path], stdout=subprocess.DEVNULL, check=True)


def own_peak(pid):
    """The most megabytes of its own that a process holds until it ends, on Linux."""
    peak = 0
    while not os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
        _, resident, mapped, *_ = map(int, Path(f"/proc/{pid}/statm").read_text().split())
        peak = max(peak, (resident - mapped) * os.sysconf("SC_PAGE_SIZE") // 10**6)
        time.sleep(0.01)
    return peak


def measure(label, *command, prepare=lambda: None, runs=3, env=None, samples_memory=False):
    timings = []
    while len(timings) < runs and not (timings and timings[0].seconds > QUICK_SECONDS):
        shutil.rmtree(OUT, ignore_errors=True)
        OUT.mkdir()
        prepare()
        start = time.perf_counter()
        with (OUT / "stderr").open("w+") as errors:
            process = subprocess.Popen([*map(str, command)], stdout=subprocess.DEVNULL, stderr=errors, env=env)
            own = own_peak(process.pid) if samples_memory else 0
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"{label} failed:\n{(OUT / 'stderr').read_text()}")
        timings.append(Timing(time.perf_counter() - start, usage.ru_maxrss // 1024, own))
    best = min(timings, key=lambda timing: timing.seconds)
    print(f"{label:46}{best.seconds:8.2f} s{best.megabytes:7,} MB", flush=True)
    return best


def logkin(label, *words, **settings):
    return measure(label, PYTHON, "-m", "logkin", *words, **settings)


def log_job(label, name, **settings):
    """One of the `JOBS`, on an input."""
    return measure(f"{label}, {name}", PYTHON, *arguments(label, need(name), OUT), **settings)


def duckdb(job, source):
    return measure(f"DuckDB {job}", PYTHON, "-m", "bench.duck", job, source, OUT / "duck")


def target(label, value, *, least=None, most=None):
    is_met = value >= least if least else value <= most
    goal = f"at least {least:,}" if least else f"at most {most:,}"
    print(f"  {label}: {value:,.2f} ({goal}: {'met' if is_met else 'MISSED'})", flush=True)


def size(path):
    return sum(one.stat().st_size for one in (path.rglob("*") if path.is_dir() else [path]) if one.is_file())


def clickhouse(job, source):
    return measure(f"ClickHouse {job}", PYTHON, "-m", "bench.clickhouse", job, source, OUT / "clickhouse", runs=5)


def goaccess(label, log):
    return measure(label, "goaccess", log, "--log-format=COMBINED", "--no-progress", "-o", OUT / "g.html")


def logs():
    log, small, records = need("usual"), need("small"), need("usual-json")
    text = logkin("report", "report", log, runs=5)
    target("MB", text.megabytes, most=600)
    target("times as fast as ClickHouse", clickhouse("report", log).seconds / text.seconds, least=1.25)
    target("times as fast as DuckDB", duckdb("report", log).seconds / text.seconds, least=2.5)
    page = logkin("report -o .html", "report", log, "-o", OUT / "r.html")
    target("MB", page.megabytes, most=700)
    if shutil.which("goaccess"):
        target("times as fast as GoAccess", goaccess("GoAccess", log).seconds / page.seconds, least=20)
        goaccess("GoAccess, 10,000 lines", small)
    else:
        print("GoAccess is not installed.")
    logkin("report, 10,000 lines", "report", small, runs=9)
    clean = logkin("clean -o .csv", "clean", log, "-o", OUT / "o.csv", runs=5)
    target("times as fast as ClickHouse", clickhouse("clean", log).seconds / clean.seconds, least=1)
    duckdb("clean", log)
    from_json = logkin("report, nginx JSON", "report", records, runs=5)
    target("times as fast as ClickHouse", clickhouse("json", records).seconds / from_json.seconds, least=1.25)
    kpi = logkin("kpi", "kpi", log, "-o", f"{OUT}/kpi/", runs=5)
    target("times as fast as ClickHouse", clickhouse("kpi", log).seconds / kpi.seconds, least=1.25)
    month = logkin("report, a month of gzip files", "report", need("month"), runs=5)
    target("times as fast as ClickHouse", clickhouse("report", need("month") / "*").seconds / month.seconds, least=1.25)


def untuned():
    log = need("exposed")
    text = logkin("report, exposed", "report", log)
    target("times as fast as ClickHouse", clickhouse("report", log).seconds / text.seconds, least=1.25)
    target("times as fast as DuckDB", duckdb("report", log).seconds / text.seconds, least=2.5)
    clean = logkin("clean -o .csv, exposed", "clean", log, "-o", OUT / "o.csv")
    target("times as fast as ClickHouse", clickhouse("clean", log).seconds / clean.seconds, least=1)


def core():
    cold = {**os.environ, "XDG_CACHE_HOME": str(OUT / "cache")}
    first = logkin("report, 10,000 lines, kernels not compiled", "report", need("small"), env=cold)
    target("seconds", first.seconds, most=10)


def live():
    log = need("usual")
    page = logkin("report -o .html", "report", log, "-o", OUT / "r.html")
    target("times an HTML report", dashboard.asking(log, target) / page.seconds, most=1.5)
    for first in (need("small"), log):
        dashboard.following(first, need("next-month"), OUT, target)


def soak():
    shutil.rmtree(OUT, ignore_errors=True)
    OUT.mkdir()
    dashboard.soak(need("usual"), OUT, int(os.environ.get("LOGKIN_SOAK_SECONDS", 3600)), target)


def page():
    logkin("report -o .html, a year", "report", need("usual-year"), "-o", OUT / "r.html")
    target("MB of the file", size(OUT / "r.html") / 1e6, most=2.5)
    opening = subprocess.run([PYTHON, "-m", "bench.opening", OUT / "r.html"], check=True, stdout=subprocess.PIPE)
    target("seconds to open it", float(opening.stdout), most=1)


def week():
    log, goal = need("usual"), ["--goal", "search=POST /search", "--goal", "pricing=/pricing"]
    logkin("report", "report", log)
    logkin("report, two goals", "report", log, *goal)
    logkin("report, the first week", "report", log, "--period", "2026-W10")
    logkin("report, a week with the one before", "report", log, "--period", "2026-W12")
    logkin("report -o .md, the same with goals", "report", log, "--period", "2026-W12", *goal, "-o", OUT / "w.md")
    logkin("report -o .html", "report", log, "-o", OUT / "r.html")
    logkin("report --each os -o .html", "report", log, "--each", "os", "-o", f"{OUT}/each/")
    print(f"  {len(list((OUT / 'each').iterdir()))} files")


def friends():
    cs246 = ROOT.parent / "shared/data/cs246/soc-LiveJournal1Adj.txt"
    for name, graph in {
        "small": cs246 if cs246.exists() else need("graph-small"),
        "large": need("graph-large"),
    }.items():
        suggest = logkin(f"friends suggest, {graph.name}", "friends", "suggest", graph, "-o", OUT / "o.csv")
        target("MB", suggest.megabytes, most=500)
        target(
            "times as fast as DuckDB",
            duckdb("suggest", graph).seconds / suggest.seconds,
            least=10 if name == "large" else 5,
        )
        pairs = logkin(f"friends pairs, {graph.name}", "friends", "pairs", graph, "-o", OUT / "o.csv")
        cost = pairs.seconds / size(OUT / "o.csv")
        target("MB", pairs.megabytes, most=500)
        target(
            "times as fast as ClickHouse",
            clickhouse("pairs", graph).seconds / pairs.seconds,
            least=4.5,
        )
    named = logkin("friends pairs, text names", "friends", "pairs", need("graph-text"), "-o", OUT / "o.csv")
    target("times as slow for each byte written", named.seconds / size(OUT / "o.csv") / cost, most=1)


def huge():
    graph = need("graph-huge")
    jobs = {"suggest --user": ["suggest", graph, "--user", "7"], "common": ["common", graph, "7", "8"]}
    for label, words in {
        **jobs,
        "summary": ["summary", graph],
        "summary --directed": ["summary", graph, "--directed"],
    }.items():
        target("MB", logkin(f"friends {label}, 100 million links", "friends", *words).megabytes, most=3000)


def formats():
    def cost(name, *options):
        log = need(f"format-{name}")
        return logkin(f"count, {name}", "count", log, "--strict", *options, runs=2).seconds / size(log)

    usual = cost("combined")
    for name in [*FORMATS, "docker", "cri", "compose", "syslog", "tolerant"]:
        ratio = cost(name, *(["--log-format", CUSTOM] if name == "custom" else [])) / usual
        target("times as slow per byte", ratio, most=3 if name == "tolerant" else 2)
    target("times as slow per byte, inferred", cost("custom") / usual, most=2)
    subprocess.run([PYTHON, "-m", "bench.detection", *(need(f"format-{name}") for name in DETECTED)], check=True)
    one = logkin("count, one gzip file", "count", need("usual-gz"))
    target(
        "times as slow", logkin("count, 5,000 gzip files", "count", need("usual-files")).seconds / one.seconds, most=2
    )


def store():
    log, path = need("usual"), FOLDER / "store"
    logkin("ingest", "ingest", path, log, prepare=lambda: shutil.rmtree(path, ignore_errors=True), runs=1)
    logkin("ingest, nothing new", "ingest", path, log)
    hourly(path, "one month")
    dashboard.on_store(path, target, most=0.15)


def hourly(store, label):
    """What cron and an owner ask each hour. The store keeps the new lines."""
    info = subprocess.run([PYTHON, "-m", "logkin", "store", "info", store, "--format", "jsonl"], capture_output=True)
    last, log = datetime.fromisoformat(json.loads(info.stdout)["last"]), FOLDER / "hourly.log"
    lines, seconds = need("small").read_text().splitlines(keepends=True)[:5000], count(1)
    log.unlink(missing_ok=True)

    def grow():
        stamp = f"[{last + timedelta(seconds=next(seconds)):%d/%b/%Y:%H:%M:%S %z}]"
        with log.open("a") as file:
            file.writelines(re.sub(r"\[.*?\]", stamp, line, count=1) for line in lines)

    logkin(f"ingest of an hour, {label}", "ingest", store, log, prepare=grow)
    logkin(f"report of the last week, {label}", "report", store, "--since", str(last.date() - timedelta(6)))


def history():
    path, table = FOLDER / "store", FOLDER / "table"
    questions = {
        "pages": (3, "count", "--by", "path", "--limit", "10", "--metrics", "requests"),
        "metrics": (3, "count", "--by", "path", "--limit", "10"),
        "tables": (3, "report"),
        "days": (1, "count", "--by", "day", "--metrics", "visitors,page_views"),
    }
    for name in os.environ.get("LOGKIN_HISTORY", "x10 busy").split():
        log = need(name)
        for folder in (path, table):
            shutil.rmtree(folder, ignore_errors=True)
        subprocess.run(["cat", log], stdout=subprocess.DEVNULL, check=True)
        theirs = measure(f"ClickHouse load, {name}", PYTHON, "-m", "bench.clickhouse", "load", log, table, runs=1)
        target("times as fast", theirs.seconds / logkin("ingest", "ingest", path, log, runs=1).seconds, least=1)
        target("share of the log's size", size(path) / size(log), most=0.25)
        for job, (least, command, *words) in questions.items():
            ours = logkin(" ".join([command, *words]), command, path, *words)
            theirs = measure(f"ClickHouse {job}", PYTHON, "-m", "bench.clickhouse", job, table, OUT / "clickhouse")
            target("times as fast", theirs.seconds / ours.seconds, least=least)
        logkin("report -o .html", "report", path, "-o", OUT / "r.html")
        logkin("kpi", "kpi", path, "-o", f"{OUT}/kpi/")
        logkin("explain", "explain", path)
        logkin("funnel", "funnel", path, "--step", "/", "--step", "/pricing")
        logkin("blocklist", "blocklist", path)
        logkin("count --compare 7d", "count", path, "--compare", "7d")
        hourly(path, name)
        dashboard.on_store(path, target, most=1)


def copies():
    log, half, store = need("usual"), need("half"), FOLDER / "store"
    alone = logkin("report", "report", log, runs=5).seconds
    logkin("report, seven rotated files", "report", need("rotated"), runs=5)
    target("times as long", logkin("report, two servers", "report", need("servers"), runs=5).seconds / alone, most=1.15)
    target("times as long", logkin("report, with its half", "report", log, half, runs=5).seconds / alone, most=2)
    logkin("report, with its gzip copy", "report", log, need("usual-gz"))
    shutil.rmtree(store, ignore_errors=True)
    logkin("ingest", "ingest", store, log, runs=1)
    logkin("report, with its store", "report", log, store)
    logkin("ingest, its half again", "ingest", OUT / "s", half, prepare=lambda: shutil.copytree(store, OUT / "s"))
    if (ROOT.parent / "shared/data").is_dir():
        subprocess.run([PYTHON, "-m", "bench.copies"], check=True)


def commands():
    for name in ("small", "usual", "exposed"):
        for label in JOBS:
            log_job(label, name, runs=1)


def outputs():
    for term in ("path = '/{0}'", "path LIKE '/{0}%'", "(path = '/{0}' AND status = {0})"):
        logkin(f"2,000 ORs of {term}", "count", need("usual"), "--where", " OR ".join(map(term.format, range(2000))))
    graph = need("graph-small")
    for form in ("csv", "tsv", "json", "jsonl", "parquet", "table"):
        logkin(f"friends pairs to {form}", "friends", "pairs", graph, "--format", form, "-o", OUT / "o", runs=1)
    for job in ("suggest", "followers"):
        logkin(f"friends {job} to xlsx", "friends", job, graph, "-o", OUT / "o.xlsx", runs=1)
    logkin("friends pairs, with hubs", "friends", "pairs", need("graph-hubs"), "-o", OUT / "o.csv", runs=1)
    for job in ("pairs", "suggest", "followers"):
        measure(f"API friends.{job}", PYTHON, "-c", f"import logkin; logkin.friends.{job}({str(graph)!r})", runs=1)


def unusual():
    def cost(label, name):
        return log_job(label, name, runs=1).seconds / size(need("usual" if name.endswith(("gz", "zst")) else name))

    for label in ON_UNUSUAL:
        usual = cost(label, "usual")
        for name in UNUSUAL:
            target("times as slow per byte", cost(label, f"usual-{name}") / usual, most=MOST_SLOW.get(name, 4))


def scale():
    def compare(usual, large):
        target("times as long", large.seconds / usual.seconds, most=10.5)

    for label in JOBS:
        compare(log_job(label, "usual"), log_job(label, "x10"))
    graphs = ("graph-small", "graph-large")
    compare(*(logkin(f"friends pairs, {name}", "friends", "pairs", need(name)) for name in graphs))
    duckdb("report", need("x10"))


def spilling():
    """The report against that of the 1 GB log in memory."""
    for small, large in (("usual", "x10"), ("exposed", "exposed-x10")):
        for form, output in (("terminal", []), ("HTML", ["-o", OUT / "r.html"])):
            in_memory = logkin(f"{form}, {small}", "report", need(small), *output)
            for name, megabytes, most in ((large, None, 10.5), (large, 2000, 13), (small, 400, 2)):
                memory = ["--memory", f"{megabytes}MB"] if megabytes else []
                label = " ".join([f"{form}, {name}", *memory])
                cached(need(name))
                found = logkin(label, "report", need(name), *output, *memory, samples_memory=True)
                target("times as long", found.seconds / in_memory.seconds, most=most)
                if megabytes:
                    target("own MB", found.own_megabytes, most=megabytes)


def cluster():
    if not (find_spec("pyspark") and shutil.which("java")):
        print("Spark needs Java and the spark extra.")
        return
    # The small job comes first, so that logkin and its peer both find Spark's own files in the page cache.
    logkin("kpi --spark local[2], 10,000 lines", "kpi", need("small"), "--spark", "local[2]", runs=1)
    for job, words, source in (("kpi", ["kpi"], need("x4")), ("pairs", ["friends", "pairs"], need("graph-large"))):
        cached(source)
        logkin(f"{job}, one process", *words, source, "-o", f"{OUT}/o/")
        ours = logkin(f"{job} --spark local[2]", *words, source, "--spark", "local[2]", "-o", f"{OUT}/o/")
        peer = measure(f"PySpark DataFrame {job}", PYTHON, "-m", "bench.native_spark", job, source, OUT / "o")
        target("times as fast", peer.seconds / ours.seconds, least=4.5 if job == "kpi" else 6)
    subprocess.run([PYTHON, "-m", "bench.shuffle", need("usual")], check=True, stderr=subprocess.DEVNULL)


def verdicts():
    if not (ROOT.parent / "shared/data").is_dir():
        print("The verdicts need the public logs in ../shared/data.")
        return
    subprocess.run([PYTHON, "-m", "bench.verdicts"], check=True)


def incidents():
    """The rules were tuned on the seeds below 100."""
    subprocess.run([PYTHON, "-m", "bench.incidents", "1000", "50"], check=True)
    log, eventful = need("usual"), need("eventful")
    for name, path in {"the usual log": log, "with incidents": eventful}.items():
        report, explain = (logkin(f"{job}, {name}", job, path) for job in ("report", "explain"))
        target("times a report", explain.seconds / report.seconds, most=1.5)


def hdfs():
    if not (root := os.environ.get("LOGKIN_TEST_HDFS")):
        print("HDFS needs a cluster, named in LOGKIN_TEST_HDFS.")
        return
    log, url = need("usual"), f"{root}/logkin-bench/usual"
    disk = "from logkin.files.disks import disk_of; import shutil, sys; log, url = sys.argv[1:]; disk = disk_of(url)\n"
    upload = "with disk.create(url) as file: shutil.copyfileobj(open(log, 'rb'), file)"
    subprocess.run([PYTHON, "-c", disk + upload, log, url], check=True)
    local, remote = logkin("kpi, from disk", "kpi", log), logkin("kpi, from HDFS", "kpi", url)
    target("times as long", remote.seconds / local.seconds, most=1.5)
    subprocess.run([PYTHON, "-c", disk + "disk.remove(url)", log, url], check=True)


ALL = [
    logs,
    untuned,
    core,
    live,
    soak,
    page,
    verdicts,
    commands,
    incidents,
    week,
    friends,
    huge,
    formats,
    store,
    copies,
    history,
    outputs,
    unusual,
]
ALL += [scale, spilling, cluster, hdfs]
SECTIONS = {one.__name__: one for one in ALL}

if __name__ == "__main__":
    FOLDER.mkdir(parents=True, exist_ok=True)
    compileall.compile_dir(ROOT / "src", quiet=1)
    subprocess.run([PYTHON, "-m", "logkin", "count", need("small")], check=True, capture_output=True)  # compiles
    for section in sys.argv[1:] or SECTIONS:
        print(f"\n{section}")
        SECTIONS[section]()
