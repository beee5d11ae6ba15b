"""A request counts once, in a store and in a query, and no real one is taken for a copy."""

import gzip
import json
import shutil
import tempfile
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import chain
from random import Random

import polars as pl
import pytest

import logkin
from bench import copies as trials
from tests.ledger.servers import CHECKS, checks, readers, text, with_checks
from tests.logs import hit, run

LOG, OTHER = readers(600), readers(600, seed=1)
DAYS = [readers(50, seed=10 + day, start=day * 86400) for day in range(8)]
WEB = [with_checks(readers(200, seed))[:-2] for seed in (2, 3, 4)]
NIGHT = checks(100, start=1200)
FEW = [hit(ip=f"198.51.{number % 4}.1", url=f"/{number % 3}", at=number) for number in range(600)]
FLOOD = [hit(url="/xmlrpc.php", method="POST", at=number // 3) for number in range(300)]
ONE = [hit(url=f"/{number}.php", at=1300 + number) for number in range(100)]
COPIES = {
    "halves, then both": ([LOG[:300], LOG[300:], LOG], 600),
    "thirds, then all backwards": ([LOG[:200], LOG[200:400], LOG[400:], LOG[400:] + LOG[200:400] + LOG[:200]], 600),
    "all, then its thirds backwards": ([LOG, LOG[400:] + LOG[200:400] + LOG[:200]], 600),
    "windows": ([LOG[:400], LOG[250:]], 600),
    "windows backwards": ([LOG[250:], LOG[:400]], 600),
    "a window adds one line": ([LOG[:300], LOG[200:301], LOG[250:]], 600),
    "a window reaches one line back": ([LOG[:300], LOG[200:400], LOG[299:]], 600),
    "the middle": ([LOG, LOG[200:400]], 600),
    "the middle first": ([LOG[200:400], LOG], 600),
    "a line deleted": ([LOG, LOG[:123] + LOG[124:]], 600),
    "the first line deleted": ([LOG, LOG[1:]], 600),
    "a line deleted, and grown": ([LOG[:400], LOG[:398] + LOG[399:]], 600),
    "a line edited": ([LOG, [*LOG[:50], LOG[50].replace("Mozilla", "edited"), *LOG[51:]]], 600),
    "the first line edited": ([LOG, [LOG[0].replace("Mozilla", "edited"), *LOG[1:]]], 600),
    "four readers of three pages": ([FEW[:400], FEW[250:]], 600),
    "grep": ([LOG, [line for line in LOG if "iPhone" in line]], 600),
    "grep first": ([[line for line in LOG if "iPhone" in line and line != LOG[-1]], LOG], 600),
    "an older copy": ([LOG, LOG[:500]], 600),
    "CRLF": ([LOG, text(LOG, "\r\n")], 600),
    "gzip": ([LOG, gzip.compress(text(LOG))], 600),
    "cut within a size": ([text(LOG[100:300]).rpartition(b' "-"')[0][:-2], LOG], 600),
    "days, newest first, then today": ([[*chain(*DAYS[4::-1]), *DAYS[5]], [*chain(*DAYS[6:1:-1]), *DAYS[7]]], 400),
    "servers, then joined": ([*WEB, WEB[2] + WEB[0] + WEB[1]], 744),
    "joined, then each": ([WEB[2] + WEB[0] + WEB[1], *WEB], 744),
    "one client's lines": ([LOG, [line for line in LOG if line.startswith("198.51.7.")]], 600),
    "two searches": ([LOG, LOG[::3], LOG[::50]], 600),
    "sorted": ([LOG, sorted(LOG)], 600),
    "reversed": ([LOG, LOG[::-1]], 600),
    "shuffled windows": ([Random(0).sample(LOG[:400], 400), Random(1).sample(LOG[250:], 350)], 600),
    "windows that share one line": ([FEW[:100], FEW[99:200], FEW[199:]], 600),
    "windows that share only checks": ([LOG + NIGHT[:60], NIGHT[40:] + DAYS[1]], 750),
    "a shared start": ([LOG[:300] + OTHER[300:], LOG], 900),
    "a third log joined to each of two": ([LOG[:200] + DAYS[1] + DAYS[2], OTHER[:200] + DAYS[1] + DAYS[2]], 500),
    "a third server's joined to each of two": ([WEB[0] + OTHER, LOG + OTHER], 1448),
    "one client and its copy": ([NIGHT, NIGHT], 100),
    "every twentieth line lost on either side": (
        [[x for n, x in enumerate(LOG) if n % 20 != at] for at in (5, 15)],
        600,
    ),
    "a flood and its copy": ([FLOOD, FLOOD], 300),
    "one client's twin logs, each without a line": ([ONE[:30] + ONE[31:], ONE[:60] + ONE[61:]], 100),
    "an overlap that starts at night": ([NIGHT + DAYS[1], NIGHT[50:] + DAYS[1] + DAYS[2]], 200),
}
NO_COPIES = {
    **{
        f"the same checks {kind}, {where}": logs
        for kind in CHECKS
        for where, logs in {
            "first": [checks(500, -1000, kind) + LOG, checks(500, -1000, kind) + OTHER],
            "last": [LOG + checks(500, 1200, kind), OTHER + checks(500, 1200, kind)],
            "and nothing else on one": [LOG + checks(500, 1200, kind), checks(500, 1200, kind)],
        }.items()
    },
    "checks all day": WEB,
    "one scanner at the end of both": [
        [*lines, *(hit(url=f"/{number}.php", at=1300 + number) for number in range(20))] for lines in (LOG, OTHER)
    ],
    "two shared lines long before the checks": [[*DAYS[1][:2], *lines, *NIGHT] for lines in (LOG, OTHER)],
    "other pages at the same times": [LOG, [line.replace("/post/", "/page/") for line in LOG]],
    "identical lines across a rotation": [[*LOG[:300], LOG[299]], [LOG[299], *LOG[300:]]],
    "redirects from port 80": [LOG, [line.replace('" 200 ', '" 301 ') for line in LOG]],
    "one request that a client sent twice": [LOG, [LOG[100]]],
    "one scanner among the readers of two sites": [
        [line for n, own in enumerate(lines) for line in (own, hit(url=f"/{n}.php", at=2 * n))]
        for lines in (LOG, OTHER)
    ],
    "one scanner, and on the second site nothing else": [LOG + ONE, [x.replace(" 200 ", " 200 9") for x in ONE]],
    "a flood on two servers": [FLOOD[:30] + FLOOD[30::3] + FLOOD[:1], FLOOD[31:40:3]],
    "twice in one log": [LOG + LOG, OTHER],
}


def in_query(paths, store, **options):
    return logkin.count(paths, metrics="requests", **options).item()


def one_by_one(paths, store, **options):
    totals = [logkin.ingest(store, path, **options)["total"].item() for path in (*paths, *paths)]
    assert in_query([store], None) == totals[-1] == totals[len(paths) - 1]
    return totals[-1]


def at_once(paths, store, **options):
    return logkin.ingest(store, paths, **options)["total"].item()


def beside_store(paths, store, **options):
    logkin.ingest(store, paths[:-1], **options)
    return in_query([paths[-1], store], None)


WAYS = {
    "query": in_query,
    "ingests": one_by_one,
    "one ingest": at_once,
    "anonymized": partial(one_by_one, anonymize=True),
    "beside a store": beside_store,
    "beside an anonymized store": partial(beside_store, anonymize=True),
}


@pytest.fixture
def files(write):
    return lambda logs: [write(log if isinstance(log, bytes) else text(log)) for log in logs]


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("case", COPIES)
@pytest.mark.many_cases
def test_a_copy_counts_once(files, tmp_path, case, way):
    logs, total = COPIES[case]
    assert WAYS[way](files(logs), tmp_path / "store") == total


@pytest.mark.parametrize("way", ["query", "ingests", "anonymized", "beside a store"])
@pytest.mark.parametrize("case", NO_COPIES)
@pytest.mark.many_cases
def test_what_proves_no_copy_counts_whole(files, tmp_path, case, way):
    if "anonymized" in way and "scanner" in case:
        return  # its network could be many clients
    assert WAYS[way](files(NO_COPIES[case]), tmp_path / "store") == sum(map(len, NO_COPIES[case]))


def test_joined_windows_of_two_servers_in_a_store(files, tmp_path):
    logs = files([WEB[0][:150] + WEB[1][:150], WEB[0][100:] + WEB[1][100:]])
    assert one_by_one(logs, tmp_path / "store") == in_query(logs, None) == 496


def listed(inputs, fields):
    return sorted(logkin.clean(inputs, fields=fields).rows(), key=repr)


def as_json(line):
    ip, _, _, time, _, method, url, _, status, size, _, agent = line.split(" ", 11)
    moment = datetime.strptime(time, "[%d/%b/%Y:%H:%M:%S").replace(tzinfo=UTC).timestamp()
    record = {"msec": f"{moment + 0.25:.3f}", "remote_addr": ip, "request": f"{method[1:]} {url} HTTP/1.1"}
    more = {"status": status, "bytes_sent": int(size) + 300, "http_referer": "", "http_user_agent": agent[1:-1]}
    return json.dumps({**record, **more, "host": "example.com"})


def as_common(line):
    return line.partition(' "-" "')[0]


@pytest.mark.parametrize("poor_first", [False, True])
@pytest.mark.parametrize(("poor", "rich"), [(as_common, str), (str, as_json), (as_common, as_json)])
@pytest.mark.many_cases
def test_of_two_formats_the_one_with_more_columns_counts(write, tmp_path, poor, rich, poor_first):
    poor, rich = write(*map(poor, LOG), name="poor.log"), write(*map(rich, LOG[100:]), name="rich.log")
    logs, store = [poor, rich] if poor_first else [rich, poor], tmp_path / "store"
    for log in logs:
        logkin.ingest(store, log)
    for inputs in (logs, store):
        assert logkin.count(inputs, by="log", metrics="requests").rows() == [("rich.log", 500), ("poor.log", 100)]
    assert listed(store, "time,ip,url,user_agent,host") == listed(logs, "time,ip,url,user_agent,host")
    assert len(pl.read_parquet(store / "hits")) == len(pl.read_parquet(store / "**/*.parquet")) == 600
    assert logkin.store.remove(store, rich) == 0
    assert listed(store, "time,url,user_agent") == listed(poor, "time,url,user_agent")


@pytest.mark.parametrize("way", ["query", "ingests", "beside a store"])
def test_the_three_logs_of_apache_on_red_hat(write, tmp_path, way):
    """Port 80 redirects each request, and the client follows within the second."""

    def of_tls(line):
        ip, _, _, time, zone, method, url, protocol, _, size, _ = line.split(" ", 10)
        return f"{time} {zone} {ip} TLSv1.3 TLS_AES_256_GCM_SHA384 {method} {url} {protocol} {size}"

    logs = [
        write(*(line.replace('" 200 ', '" 301 ') for line in LOG[::2]), name="httpd/access_log"),
        write(*map(as_common, LOG), name="httpd/ssl_access_log"),
        write(*map(of_tls, LOG), name="httpd/ssl_request_log"),
    ]
    assert WAYS[way](logs, tmp_path / "store") == 900


def test_a_log_without_the_forwarded_address_is_matched_by_the_proxys(write):
    plain = [f"10.0.0.1 {line.partition(' ')[2]}" for line in LOG]
    forwarded = [f'{line} "{own.partition(" ")[0]}"' for line, own in zip(plain, LOG, strict=True)]
    assert listed([write(*plain), write(*forwarded)], "ip") == listed(write(*LOG), "ip")


@pytest.mark.parametrize("way", ["query", "ingests", "one ingest"])
def test_a_rotation_between_a_request_and_its_twin(write, tmp_path, way):
    twin = hit(ip="203.0.113.9", at=1200)
    logs = [write(*LOG, twin, name="access.log.1"), write(twin, *DAYS[1], name="access.log")]
    assert WAYS[way](logs, tmp_path / "store") == 652


def test_twins_in_logs_that_were_each_ingested_under_one_rotated_name(write, tmp_path):
    twin = hit(ip="203.0.113.9", at=1200)
    for lines in ([*LOG, twin], [twin, *DAYS[1]]):
        logkin.ingest(tmp_path / "store", write(*lines, name="access.log.1"))
    assert logkin.count(tmp_path / "store", metrics="requests").item() == 652


@pytest.mark.parametrize("way", ["query", "one ingest"])
def test_twin_logs_that_are_rotated_one_line_apart(write, tmp_path, way):
    lines = [*LOG[:300], FLOOD[-1].replace("10:01:39", "10:10:00"), *LOG[302:], *FLOOD]
    texts = {
        "log.1": lines[:300],
        "log": lines[300:],
        "json.1": map(as_json, lines[:301]),
        "json": map(as_json, lines[301:]),
    }
    assert WAYS[way]([write(*some, name=f"access.{end}") for end, some in texts.items()], tmp_path / "store") == 899


def test_a_richer_log_that_keeps_its_copies_takes_no_row_away(write, tmp_path):
    logkin.ingest(store := tmp_path / "store", write(*map(as_common, LOG)))
    assert logkin.ingest(store, write(*LOG), keep_copies=True).row(0) == (600, 1200)
    assert in_query([store, write(*OTHER)], None) == 1800


def test_the_column_log(write, tmp_path, engine):
    names = ["web1/access.log.2.gz", "web1/access.log", "web2/access.log-20260302", "web2/shop-2026-03-02.log"]
    logs = [write(*DAYS[number], name=f"logs/{name}") for number, name in enumerate(names)]
    logkin.ingest(store := tmp_path / "store", logs[:3])
    logkin.clean(logs, fields="time,log", output=(table := tmp_path / "hits.parquet"))
    for inputs in (logs, [store, logs[3]], table):
        counted = logkin.count(inputs, by="log", metrics="requests", **engine)
        assert counted.rows() == [("web1/access.log", 100), ("shop.log", 50), ("web2/access.log", 50)]
    assert logkin.clean(logs[0], fields="log", unique=True).item() == "access.log"


@pytest.mark.parametrize(
    ("name", "log"),
    [
        ("access_log-20260301.gz", "access_log"),
        ("localhost_access_log.2026-03-01.txt", "localhost_access_log.txt"),
        ("access-2026-03-01T12-00-00.000.log.gz", "access.log"),
        ("0.log.20260301-120000", "0.log"),
        ("example.com-ssl_log-Mar-2026.gz", "example.com-ssl_log"),
        ("access.log.1772445600", "access.log"),
        ("u_ex260301.log", "u_ex.log"),
        ("access.log-20260301-1772445600", "access.log"),
        ("access_log.443", "access_log.443"),
        ("web-2", "web-2"),
        ("192.0.2.1", "192.0.2.1"),
    ],
)
def test_a_name_loses_only_what_rotation_adds(write, name, log):
    assert logkin.clean(write(hit(), name=name), fields="log").item() == log


def test_keep_copies_counts_everything(files, tmp_path):
    logs, store = files([LOG, LOG, LOG[100:]]), tmp_path / "store"
    assert in_query(logs, None, keep_copies=True) == at_once(logs, store, keep_copies=True) == 1700
    assert in_query([store, logs[0]], None, keep_copies=True) == 2300


@pytest.mark.parametrize("starts", [(0, 250), (250, 0)])
def test_rows_keep_their_order_and_rejects_their_lines(files, tmp_path, engine, starts):
    lines = [*LOG[:100], "junk 101", *LOG[100:300], "junk 302", *LOG[300:500], "junk 503", *LOG[500:]]
    windows = [lines[:400] if start == 0 else lines[250:] for start in starts]
    other, first, second = files([OTHER, *windows])
    with pytest.warns(logkin.LogkinWarning, match="rejected 4 of 1,204 lines"):
        rows = logkin.clean(other, first, second, fields="url", rejects=tmp_path / "rejects.tsv", **engine)
    expected = [*OTHER, *(lines if starts[0] == 0 else lines[250:] + lines[:250])]
    assert rows["url"].to_list() == [line.split()[6] for line in expected if "junk" not in line]
    places = {(first, second)[starts.index(0)]: 0, (first, second)[starts.index(250)]: 250}
    rejected = (tmp_path / "rejects.tsv").read_text().splitlines()[1:]
    assert len(rejected) == 4
    for row in rejected:
        file, line, _, junk = row.split("\t")
        assert f"junk {int(line) + places[type(first)(file)]}" == junk


def test_the_command_says_what_it_read_once(write, tmp_path):
    write(text(LOG), name="logs/access.log.1")
    write(gzip.compress(text(LOG)), name="logs/access.log.1.gz")
    write(text(OTHER), name="logs/access.log")
    done = run("count", tmp_path / "logs", "--metrics", "requests")
    assert done.stdout.split() == ["requests", "1200"]
    assert "access.log.1.gz repeats 600 requests of" in done.stderr and "--keep-copies" in done.stderr
    done = run(
        "count", tmp_path / "logs/access.log", "-", "--metrics", "requests", input=text(OTHER[9:] + LOG).decode()
    )
    assert done.stdout.split() == ["requests", "1200"]


def test_logs_that_do_not_overlap_need_no_temporary_file(files, tiny, monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    logs = files([readers(1000, seed, start=2010 * seed) for seed in range(3)])
    logkin.clean(logs, output=tmp_path / "hits.csv")
    assert len(pl.read_csv(tmp_path / "hits.csv")) == 3000


@pytest.mark.many_cases
def test_a_log_gives_what_its_store_lacks(files, tmp_path, engine):
    start, whole, copy = files([LOG[:300], LOG, LOG[:500]])
    logkin.ingest(store := tmp_path / "store", start)
    assert in_query([store, copy, whole], None, **engine) == 600
    assert logkin.store.prune(store, before="2026-03-02 10:03") > 50
    assert in_query([store, whole], None, **engine) == 600


@pytest.mark.parametrize("trial", [trials.dealt, trials.rotated])
@pytest.mark.filterwarnings("ignore::logkin.LogkinWarning")
@pytest.mark.slow
def test_real_logs_of_two_servers_or_two_days_count_whole(data, trial):
    assert set(trials.errors(trial, trials.real_logs(data), 100)) == {0}


@pytest.mark.parametrize("way", ["query", "ingests"])
@pytest.mark.filterwarnings("ignore::logkin.LogkinWarning")
@pytest.mark.many_cases
def test_what_an_owner_leaves_in_a_real_folder(data, write, tmp_path, way):
    lines = (data / "apache-2025/apache_access.log").read_bytes().splitlines(keepends=True)
    flood, missing = (
        (line for line in lines if line.startswith(b"162.158.88.115 ")),
        (x for x in lines if b" 404 " in x),
    )
    logs = [write(*some) for some in (flood, lines, missing, sorted(lines), lines[::-1])]
    assert WAYS[way](logs, tmp_path / "store") == 4775


@pytest.mark.parametrize("name", ["nginx-2024-rotated", "fens/access.log.10"])
@pytest.mark.filterwarnings("ignore::logkin.LogkinWarning")
@pytest.mark.slow
def test_the_last_two_hours_of_a_real_log_each_hour(data, write, tmp_path, name):
    rows = logkin.clean(data / name, fields=trials.FIELDS, tz="UTC").rows()
    start, hour, shown = rows[0][0], timedelta(hours=1), set()
    for hours in range(1, 100):
        window = [n for n, row in enumerate(rows) if start + (hours - 2) * hour <= row[0] < start + hours * hour]
        shown.update(window)
        log = write("".join(trials.line(rows[n]) for n in window).encode(), name="stdin")
        assert logkin.ingest(tmp_path / "store", log)["total"].item() == len(shown), hours


@pytest.mark.many_cases
def test_stores_that_have_taken_the_same_log(files, tmp_path, engine):
    start, whole, other = files([LOG[:300], LOG, OTHER])
    first, second = tmp_path / "first", tmp_path / "second"
    logkin.ingest(first, start)
    logkin.ingest(second, other, whole)
    backup = shutil.copytree(second, tmp_path / "backup")
    assert in_query([first, second], None, **engine) == in_query([second, backup, first], None, **engine) == 1200


def test_a_log_grows_after_it_was_joined_to_a_later_one(files, tmp_path):
    assert one_by_one(files([LOG[:100], LOG[:100] + DAYS[1], LOG[:120]]), tmp_path / "store") == 170


@pytest.mark.parametrize("way", ["query", "ingests", "beside a store"])
@pytest.mark.parametrize(
    "cuts", [(slice(300), slice(201, None)), (slice(201, None), slice(300)), (slice(302), slice(None))]
)
@pytest.mark.filterwarnings("ignore::logkin.LogkinWarning")
@pytest.mark.many_cases
def test_the_fragments_of_a_copied_record_go_with_it(files, tmp_path, way, cuts):
    def fragments(line):
        return [
            f"2026-01-01T00:00:00Z stdout {tag} {text}"
            for tag, text in zip("PPF", (line[:110], line[110:120], line[120:]), strict=True)
        ]

    lines = [fragment for line in LOG[:200] for fragment in fragments(line)]
    assert WAYS[way](files([lines[cut] for cut in cuts]), tmp_path / "store") == 200
