"""The dashboard's figures equal `count`'s, however the lines arrived."""

import gc
import json
import shlex
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from datetime import UTC, datetime, timedelta
from random import Random

import pytest

import logkin
from logkin.engines import memory
from logkin.files import blocks
from logkin.live import live_hits
from logkin.live.dashboard import Dashboard, ShownFigures
from logkin.live.feed import open_feed
from logkin.live.following import follower
from logkin.live.starting import first_arrivals
from logkin.live.store_writer import open_store_feed
from logkin.pipeline import indexing
from logkin.pipeline.options import Options
from logkin.pipeline.run import open_run
from logkin.reports.views import View
from logkin.store import change
from tests.conduct.clients import BOTS, chrome, readers, scanner, swarm
from tests.logs import TIMED, hit, run, traffic
from tests.reports.conditions import WHERE


class Served:
    def __init__(self, log, options, stack, store=None):
        self.log, self.options = log, options
        if store:
            feed, self.writer = stack.enter_context(open_store_feed(store, [str(log)], Options.of(options), id))
        else:
            feed = stack.enter_context(open_feed([log], Options.of(options), lambda _: None))
        self.dashboard = stack.enter_context(closing(Dashboard(feed, [log], [])))
        self.live = self.dashboard.live
        for arrival in first_arrivals(feed, self.live):
            self.live.take(arrival)
        self._later = feed.later(self.live.plan)

    def append(self, lines):
        with self.log.open("a") as file:
            file.writelines(f"{line}\n" for line in lines)
        self.live.take(next(self._later))

    def parse(self, *filters):
        return View.parse([tuple(one.split("=", 1)) for one in filters], self.dashboard.known, self.live.run.zone)[0]

    def view(self, *filters):
        plan = self.dashboard.plan
        wanted = ShownFigures((*plan.totals, *plan.whole_totals), "day", (), tuple(plan.panels), has_heat_map=True)
        return self.dashboard.view(self.parse(*filters), wanted)

    def count(self, where=None, **more):
        own = self.options.get("where")
        where = " AND ".join(f"({one})" for one in (own, where) if one) or None
        return logkin.count(self.log, **{**self.options, "where": where, **more})


@pytest.fixture
def serve(write, monkeypatch):
    monkeypatch.setattr(follower, "PAUSE", 0)
    with ExitStack() as stack:
        yield lambda lines, **options: Served(write(*lines), options, stack)


@pytest.fixture(params=["in memory", "on disk", "in a store"])
def serve_days(request, write, monkeypatch, tmp_path):
    """The older days are where the parameter says."""
    monkeypatch.setattr(follower, "PAUSE", 0)
    monkeypatch.setattr(indexing, "FEW_ROWS", 10)
    if request.param == "on disk":
        monkeypatch.setattr(memory, "LARGEST_BUFFER", 50_000)
        monkeypatch.setattr(blocks, "BLOCK_SIZE", 50_000)
    store = str(tmp_path / "store") if request.param == "in a store" else None

    def serve(lines, **options):
        served = Served(write(*lines), options, stack, store)
        assert bool(served.live.closed) == (request.param != "in memory")
        return served

    with ExitStack() as stack:
        yield serve


def timed(lines):
    return [f"www.example.com {line} 7" for line in lines]


def assert_as_count(served, filters=(), where=None, **period):
    found = served.view(*filters, *(f"{name}={value}" for name, value in period.items()))
    assert found["totals"] == served.count(where, metrics=list(found["totals"]), **period).row(0, named=True)
    for panel in served.dashboard.plan.panels:
        if panel.name in ("pages", "entry_pages", "sources", "browsers", "bots", "clients", "requests", "broken_links"):
            both = " AND ".join(f"({one})" for one in (where, WHERE.get(panel.name)) if one)
            metrics = [name for name in panel.metrics if not name.endswith("_seen")]
            counted = served.count(both, by=panel.by, metrics=metrics, sort=metrics[0], limit=11, **period)
            shown = [(*row["values"], *map(row["figures"].get, metrics)) for row in found["panels"].get(panel.name, [])]
            assert shown == [row for row in counted.rows() if row[len(panel.by)]], panel.name


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"anonymize": True},
        {"where": "status <> 304 AND entry_channel = 'search'", "exclude": "path=/feed*"},
        {"since": "2026-03-03 12:00", "tz": "+05:30"},
    ],
    ids=str,
)
@pytest.mark.parametrize("first", [0, 900])
@pytest.mark.slow
def test_lines_in_any_portions_give_the_figures_of_the_whole_log(serve, threaded, options, first):
    random = Random(first)
    bots = [
        line.replace("203.0.113.9 ", f"203.0.114.{n} ")
        for n, (_, lines) in enumerate(BOTS.values())
        for line in lines[:40]
    ]
    lines = [*traffic(first), *timed([*readers(), *bots]), *traffic(300, seed=2)]
    served = serve(lines[:first], log_format=TIMED, **options)
    while first < len(lines):
        served.append(lines[first : (first := first + random.choice([1, 7, 150]))])
    assert_as_count(served)


@pytest.mark.parametrize(
    ("filters", "where", "period"),
    [
        (["is.status=404", "is.status=500", "not.path=/"], "status IN (404, 500) AND path <> '/'", {}),
        (["is.entry_source=Google"], "entry_source = 'Google'", {"since": "2026-03-03", "until": "2026-03-03"}),
        (["not.source=Google", "is.is_bot=false"], "COALESCE(source, '') <> 'Google' AND NOT is_bot", {}),
        (
            ["is.referrer_domain="],
            "referrer_domain IS NULL",
            {"since": "2026-03-02T12:10", "until": "2026-03-03T14:20"},
        ),
        (["is.next_path=/", "not.extension=css"], "next_path = '/' AND COALESCE(extension, '') <> 'css'", {}),
        (["is.weekday=Tue", "is.hour_of_day=12"], "weekday = 'Tue' AND hour_of_day = 12", {}),
        (["is.hour=2026-03-03T12:00:00+00:00", "not.day=2026-03-02"], "hour = '2026-03-03 12:00'", {}),
        (["is.bot_kind="], "bot_kind IS NULL", {}),
        (["is.path=/it's\x1b"], "path = 'none'", {}),
    ],
)
@pytest.mark.slow
def test_a_filter_equals_its_condition_and_the_command_that_is_shown(serve_days, filters, where, period):
    lines = sorted(traffic(3000), key=lambda line: line.split("[")[1])
    served = serve_days(lines[:2900], log_format=TIMED)
    served.append(lines[2900:])
    assert_as_count(served, filters, where, **period)
    parameters = [*filters, *(f"{name}={value}" for name, value in period.items())]
    found = served.view(*parameters)
    assert json.loads(run(*shlex.split(found["command"])[1:], "--format", "jsonl").stdout) == found["totals"]
    assert served.dashboard.totals(served.parse(*parameters)).items() <= found["totals"].items()


def test_a_verdict_is_revised_when_more_lines_arrive(serve):
    first, *probes = scanner()
    served = serve([*readers(), first])
    assert served.view()["totals"]["visitors"] == 11
    served.append(probes)
    assert (served.view()["totals"]["visitors"], served.view()["totals"]["set_aside"]) == (10, 1)


def test_the_zone_follows_the_first_lines_of_an_empty_log_and_daylight_saving(serve):
    served = serve([])
    served.append([hit(at="24/Oct/2026:00:30:00 +0200")] * 9)
    served.append([hit(at="26/Oct/2026:23:30:00 +0100")])
    series = served.view()["series"]
    assert dict(zip(series["day"], series["requests"], strict=True)) == {20750: 9, 20752: 1}


def test_the_api_report_is_the_json_report_without_incidents(serve, tmp_path):
    secret = hit(url="/reset/zx8kq2lmp0vr7tyw3nbc5dfg")
    served = serve([*traffic(2000), *timed([secret] * 50)], log_format=TIMED)
    for filters, options in [
        ([], {}),
        (["since=2026-03-02T14:00", "is.status=200"], {"since": "2026-03-02T14:00", "where": "status = 200"}),
    ]:
        logkin.report(served.log, log_format=TIMED, show_ips=True, output=tmp_path / "r.json", **options)
        expected = json.loads((tmp_path / "r.json").read_bytes())
        del expected["incidents"]
        assert json.loads(served.dashboard.report(served.parse(*filters))) == expected


def test_a_search_looks_through_all_values_as_they_read(serve):
    rare = hit(url="/category/%E6%95%B0%E6%8D%AE/")
    served = serve([*(hit(url=f"/post/{n % 300}", at=n, ip=f"192.0.{n % 200}.1") for n in range(900)), rare])
    [row] = served.dashboard.rows(View(), served.dashboard.plan.panels[0], "数据 CATEGORY", None, 10)
    assert row["keys"] == ("/category/数据/",)
    assert "path = '/category/%E6%95%B0%E6%8D%AE/'" in served.view(f"is.path={row['values'][0]}")["command"]


def test_requests_come_newest_first(serve):
    served = serve(
        [
            hit(url=f"/{n}", at=at, status=status)
            for n, (at, status) in enumerate([(5, 200), (9, 404), (7, 200), (7, 200), (1, 200)])
        ]
    )
    found = served.dashboard.requests(served.parse("is.status=200"), 3)
    assert (found["count"], [row["url"] for row in found["rows"]]) == (4, ["/3", "/2", "/0"])


def test_with_anonymize_no_filter_or_search_tells_a_hidden_value(serve):
    line = hit("203.0.113.77", "/leave/ana@a.test?s=hunter2", user="ana", referrer="https://a.test/?q=hunter2")
    served = serve([line], anonymize=True)
    tests = [
        "ip=203.0.113.77",
        "peer_ip=203.0.113.77",
        "path=/leave/ana@a.test",
        "entry_path=/leave/ana@a.test",
        "readable_path=/leave/ana@a.test",
        "url=/leave/ana@a.test?s=hunter2",
        "query=s=hunter2",
        "search_terms=hunter2",
        "remote_user=ana",
        "referrer=https://a.test/?q=hunter2",
    ]
    for period in ([], ["since=2026-03-02T09:30"]):
        assert [served.view(f"is.{one}", *period)["totals"]["requests"] for one in tests] == [0] * len(tests)
        assert served.view("is.ip=203.0.113.0", *period)["totals"]["requests"] == 1
    dashboard = served.dashboard
    assert dashboard.rows(View(), dashboard.plan.panels[0], "ana", None, 10) == []
    answers = str([served.view(), dashboard.requests(View(), 10), dashboard.report(View()), dashboard.outline()])
    assert [secret for secret in ("113.77", "ana@", "hunter2") if secret in answers] == []


@pytest.mark.slow
def test_past_the_memory_no_day_leaves_and_a_late_line_opens_its_day_again(serve, monkeypatch):
    monkeypatch.setattr(memory, "LARGEST_BUFFER", 100_000)
    days = [[hit(f"192.0.2.{n % 50 + 1}", f"/{n % 9}", day * 86400 + n) for n in range(400)] for day in range(20)]
    served = serve(days[0])
    for lines in days[1:]:
        served.append(lines)
    assert len(served.live.hits) < 4000
    served.append([hit("192.0.2.1", "/late", 500), hit("192.0.2.1", "/.env", 3 * 86400 + 500, status=404)])
    assert served.view()["totals"]["requests"] == 8002
    assert_as_count(served)


@pytest.mark.parametrize("options", [{}, {"until": "2026-03-03 12:00", "exclude": "path=/feed*"}], ids=str)
@pytest.mark.slow
def test_every_answer_is_the_same_wherever_the_older_days_are(serve_days, options):
    lines = sorted(traffic(2000), key=lambda line: line.split("[")[1])
    served = serve_days(lines[:1900], log_format=TIMED, **options)
    served.append(lines[1900:])
    dashboard, view, panel = served.dashboard, served.parse("is.status=200"), served.dashboard.plan.panels[0]
    assert_as_count(served)
    assert dashboard.outline()[1]["hasPageViews"]
    where = {"log_format": TIMED, "where": "status = 200", **options}
    newest = logkin.clean(served.log, fields="time", **where)["time"].sort(descending=True).dt.epoch("s")
    found = dashboard.requests(view, 700)
    assert (found["count"], [row["time"] for row in found["rows"]]) == (len(newest), newest.head(700).to_list())
    visit = next(row["visit"] for row in reversed(found["rows"]) if row["visit"])
    assert served.view(f"is.visit={visit}")["totals"]["visits"] == 1
    counted = served.count("is_page_view AND path LIKE '%/post/14%'", by="path", metrics="page_views")
    assert len(dashboard.rows(View(), panel, "post/14", None, 100)) == len(counted) > 0
    assert json.loads(dashboard.report(view))["totals"]["requests"] == len(newest)


@pytest.mark.parametrize("anonymize", [False, True])
@pytest.mark.slow
def test_days_close_as_the_store_takes_them(write, tmp_path, monkeypatch, anonymize):
    monkeypatch.setattr(follower, "PAUSE", 0)
    monkeypatch.setattr(indexing, "FEW_ROWS", 10)
    days = [[hit(f"192.0.2.{n % 50 + 1}", f"/{n % 9}", day * 86400 + n) for n in range(200)] for day in range(3)]
    store, metrics = str(tmp_path / "store"), ["requests", "visitors", "visits"]
    with ExitStack() as stack:
        served = Served(write(*days[0][:100]), {"anonymize": anonymize}, stack, store)
        for lines in (days[0][100:], days[1], [*days[2], hit("192.0.2.77", at=500)]):
            served.append(lines)
            served.writer.commit_now()
            with open_run([store], Options.of({})) as stored:
                served.live.take_index(stored)
            totals = tuple(map(served.view()["totals"].get, metrics))
            assert (
                totals
                == logkin.count(served.log, metrics=metrics).row(0)
                == logkin.count(store, metrics=metrics).row(0)
            )
        assert len(served.live.hits) == 200
    assert logkin.store.info(store)["anonymized"].item() == anonymize


@pytest.mark.parametrize("anonymize", [False, True])
@pytest.mark.many_cases
def test_a_store_gets_the_lines_of_a_log_that_was_empty_and_is_then_truncated(write, tmp_path, monkeypatch, anonymize):
    monkeypatch.setattr(follower, "PAUSE", 0)
    lines = [hit(f"192.0.2.{n % 5 + 1}", f"/{n}", f"02/Mar/2026:{5 + n // 4:02}:00:0{n % 4} +0900") for n in range(40)]
    with ExitStack() as stack:
        served = Served(write(b""), {"anonymize": anonymize}, stack, str(tmp_path / "store"))
        served.append(lines[:30])
        served.log.write_bytes(b"")
        served.append(lines[30:])
        assert (served.view()["totals"]["requests"], served.view()["totals"]["visitors"]) == (40, 5)
    assert logkin.count(tmp_path / "store", metrics="requests,visitors").row(0) == (40, 5)


def test_lines_that_wait_for_the_store_are_not_in_memory_and_outlast_a_truncation(write, tmp_path, monkeypatch):
    monkeypatch.setattr(follower, "PAUSE", 0)
    lines = [hit(url=f"/{n % 7}/{'x' * 2000}", at=n) for n in range(4000)]  # 8 MB
    with ExitStack() as stack:
        served = Served(write(*lines[:5]), {}, stack, str(tmp_path / "store"))
        tracemalloc.start()
        stack.callback(tracemalloc.stop)
        for start in range(5, 4000, 500):
            served.append(lines[start : start + 500])
        held = tracemalloc.take_snapshot().filter_traces([tracemalloc.Filter(True, "*/live/following/*")])
        assert sum(trace.size for trace in held.traces) < 2_000_000
        served.log.write_bytes(b"")
        served.append([hit(at=5000)])
    assert logkin.count(tmp_path / "store", metrics="requests").item() == 4001


def test_a_log_that_is_truncated_within_its_first_new_line_stores_the_rest(write, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(follower, "PAUSE", 0)
    with ExitStack() as stack:
        served = Served(write(hit(at=1)), {}, stack, str(tmp_path / "store"))
        with served.log.open("a") as file:
            file.write(hit(at=2)[:30])
        assert next(served._later) is None
        served.log.write_bytes(b"")
        served.append([hit(url="/later", at=3)])
    assert logkin.count(tmp_path / "store", metrics="requests").item() == 2
    assert "not yet in" not in capsys.readouterr().err


def test_a_masked_store_beside_a_log_does_not_claim_to_be_masked(write, tmp_path):
    logkin.ingest(tmp_path / "store", write(hit()), anonymize=True)
    for inputs, is_masked in [([], True), ([write(hit(at=5))], False)]:
        with open_feed([tmp_path / "store", *inputs], Options.of({}), lambda _: None) as feed:
            assert Dashboard(feed, [], []).masks_addresses == is_masked


@pytest.mark.parametrize("days", [8, 400, 1500])
def test_requests_of_now_are_no_strays_after_a_pause(serve, days):
    now = datetime.now(UTC)
    served = serve([hit(at=f"{now - timedelta(days):%d/%b/%Y:%H:%M:%S %z}")] * 500)
    served.append([hit(at=f"{now:%d/%b/%Y:%H:%M:%S %z}")])
    coverage = served.dashboard.outline()[1]["coverage"]
    assert (coverage["strays"], coverage["end"]) == (0, int(now.timestamp()) + 1)


def test_each_month_is_judged_by_its_own_evidence(serve):
    """A swarm comes in April and in July. Only April is next to a month whose readers loaded assets."""
    served = serve(readers())
    for month in ("Apr", "Jul"):
        served.append(line.replace("/Mar/", f"/{month}/") for line in swarm(chrome(78)))
    assert served.count(metrics="set_aside").item() == 12
    assert_as_count(served, since="2026-03-01", until="2026-07-31")


def test_an_update_leaves_no_thread_pool_behind(serve):
    def pools():
        gc.collect()
        return sum(type(one) is ThreadPoolExecutor for one in gc.get_objects())

    served = serve([hit()])
    before = pools()
    for second in range(20):
        served.append([hit(at=second)])
    assert pools() <= before


def busy_day(day, count):
    return [hit(f"192.0.2.{n % 50 + 1}", f"/{n % 9}", day * 86400 + n) for n in range(count)]


def test_a_store_is_served_when_its_first_run_of_days_is_in_the_index_already(write, tmp_path, monkeypatch):
    monkeypatch.setattr(indexing, "FEW_ROWS", 10)
    monkeypatch.setattr(change, "MOST_ROWS", 1000)
    logkin.ingest(tmp_path / "store", write(*busy_day(0, 500), *busy_day(1, 3000)))
    monkeypatch.setattr(memory, "LARGEST_BUFFER", 30_000)
    with ExitStack() as stack:
        assert Served(tmp_path / "store", {}, stack).view()["totals"]["requests"] == 3500


def test_a_day_on_disk_stays_when_the_index_takes_the_day_before_it(write, tmp_path, monkeypatch):
    monkeypatch.setattr(follower, "PAUSE", 0)
    monkeypatch.setattr(indexing, "FEW_ROWS", 10)
    with ExitStack() as stack:
        served = Served(write(*busy_day(0, 100)), {}, stack, store := str(tmp_path / "store"))
        served.append(busy_day(1, 100))
        served.writer.commit_now()
        monkeypatch.setattr(live_hits, "OPEN_DAYS_SIZE", 0)
        served.append(busy_day(2, 1000))
        assert len(served.live.hits) == 1000
        with open_run([store], Options.of({})) as stored:
            served.live.take_index(stored)
        assert served.view()["totals"]["requests"] == 1200
