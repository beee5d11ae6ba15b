from random import Random

import polars as pl
import pytest

import logkin
from bench.verdicts import LABELS, judged
from logkin.conduct.rules import SIGNS
from tests.conduct.clients import (
    ADDRESS,
    BOTS,
    CHROME,
    PEOPLE,
    PROBES,
    SITE,
    asking,
    chrome,
    numbered,
    reader,
    readers,
    scanner,
    swarm,
)
from tests.logs import GOOGLEBOT, IPHONE, ROOT, hit, run

DAY = 86400


def reasons(log, **options):
    """Of the requests that are not the usual readers'."""
    rows = logkin.clean(log, fields="ip,bot_reason", **options)
    return set(rows.filter(~pl.col("ip").str.starts_with("198.51.100."))["bot_reason"])


@pytest.mark.parametrize("name", BOTS)
@pytest.mark.many_cases
def test_a_bot_with_a_browsers_agent_is_known_by_its_conduct(write, name):
    reason, lines = BOTS[name]
    log = write(*readers(), *lines)
    assert reasons(log) == {reason}
    assert logkin.count(log, metrics="visitors,bot_requests").row(0) == (10, len(lines))


def test_every_rule_has_a_bot_above_and_a_row_in_the_docs():
    page = (ROOT / "docs/bot-rules.md").read_text("utf-8")
    assert {reason for reason, _ in BOTS.values()} == set(SIGNS)
    assert [reason for reason in SIGNS if f"| `{reason}` |" not in page and f"**`{reason}`**" not in page] == []


@pytest.mark.parametrize("assets", [True, False], ids=["own assets", "a CDN"])
@pytest.mark.parametrize("name", PEOPLE)
@pytest.mark.many_cases
def test_people_stay_people(write, name, assets):
    assert logkin.count(write(*readers(assets=assets), *PEOPLE[name]), metrics="bot_requests").item() == 0


def test_a_reader_may_share_an_address_with_a_scanner(write):
    log = write(*readers(), *scanner(), *reader(agent=IPHONE, assets=False))
    rows = logkin.count(log, by="device,bot_reason", metrics="visitors", where=f"ip = '{ADDRESS}'").rows()
    assert rows == [("desktop", "scanner", 0), ("mobile", None, 1)]


def test_where_assets_are_on_a_cdn_their_absence_is_no_sign(write):
    quiet = [*swarm(chrome(78)), *(hit("192.0.2.7", agent=chrome(130 + n)) for n in range(8))]
    assert reasons(write(*readers(assets=False), *quiet)) == {None}
    assert reasons(write(*readers(assets=False), *asking(numbered("/post/{}", 60)))) == {"scraper"}


def test_each_host_has_its_own_habits(write):
    hosts = {"www.example.com": readers(), "cdn-user.example.com": readers(assets=False)}
    log = write(*(f"{host}:443 {line}" for host, lines in hosts.items() for line in [*lines, *swarm(chrome(78))]))
    assert dict(logkin.count(log, by="host", metrics="set_aside").rows()) == dict(zip(hosts, (12, 0), strict=True))


@pytest.mark.parametrize("address", ["10.0.0.1", "162.158.1.1", "203.0.113.0"])
@pytest.mark.many_cases
def test_behind_a_shared_address_only_agents_and_swarms_are_judged(write, address):
    crowd = asking(numbered("/post/{}", 30), address, chrome("140.0.0"))
    masked = [hit(f"192.0.{number}.0") for number in range(4)]
    log = write(*readers(), *masked, *scanner(address), *asking(["/robots.txt"], address), *crowd)
    done = run("count", log, "--by", "bot_reason", "--metrics", "requests", "--where", f"ip = '{address}'")
    assert done.stdout.split("\n")[1:3] == ["malformed agent,30", ",8"]
    assert "rules about one address are off" in done.stderr


def test_masked_addresses_are_judged_as_swarms_and_only_a_store_can_judge_one_of_them(write, tmp_path):
    log, by_reason = (
        write(*readers(), *scanner("192.0.2.5"), *swarm(chrome(78))),
        {"by": "bot_reason", "metrics": "requests"},
    )
    logkin.clean(log, anonymize=True, output=tmp_path / "masked.parquet")
    done = run("count", tmp_path / "masked.parquet", "--by", "bot_reason", "--metrics", "requests")
    assert done.stdout.split() == "bot_reason,requests ,67 outdated agent,12".split()
    assert "rules about one address are off" in done.stderr
    logkin.ingest(tmp_path / "store", log, anonymize=True)
    assert logkin.count(tmp_path / "store", **by_reason).equals(logkin.count(log, **by_reason))


def test_a_log_without_agents_has_no_verdicts(write):
    log = write(*(line.partition(' "-"')[0] for line in scanner()))
    assert logkin.count(log, metrics="bot_requests,set_aside,visitors").row(0) == (None, None, 1)


@pytest.mark.parametrize(
    "options",
    [{"where": "path = '/'"}, {"exclude": "status=404"}, {"until": "2026-03-02 11:00"}],
    ids=str,
)
def test_no_filter_changes_a_verdict(write, options):
    log = write(*readers(), *asking(["/"]), *asking(PROBES, status=404, at=7200))
    assert reasons(log, **options) == {"scanner"}


def test_a_verdict_lasts_a_day(write):
    log = write(*readers(), *scanner(), *reader(at=DAY))
    assert logkin.count(log, by="day", metrics="visitors,set_aside").drop("day").rows() == [(10, 1), (1, 0)]


def everyone():
    """All sorts of client, each in a network of its own, on three days, shuffled."""
    cast = [*(lines for _, lines in BOTS.values()), *PEOPLE.values()]
    lines = [line.replace("203.0.113.", f"203.1.{n}.") for n, some in enumerate(cast) for line in some]
    # Enough readers with assets that being bare stays a sign.
    crowd = [line for n in range(100) for line in reader(f"198.51.101.{n + 1}", chrome(138 + n % 5), at=50 * n)]
    lines = [*readers(), *crowd, *lines, *(line.replace("02/Mar", "04/Mar") for line in lines[::2])]
    Random(1).shuffle(lines)
    return lines


FIELDS = "ip,url,time,kind,bot_reason,bot,is_page_view,visit,entry_path,previous_path,next_path"


@pytest.mark.slow
def test_every_engine_gives_the_same_verdicts_in_the_order_of_the_lines(write, request):
    log = write(*(lines := everyone()))
    expected = logkin.clean(log, fields=FIELDS)
    assert expected.select("ip", "url").rows() == [(line.split()[0], line.split()[6]) for line in lines]
    assert set(expected["bot_reason"]) == {None, *SIGNS}
    for fixture in ("threaded", "tiny"):
        request.getfixturevalue(fixture)
        assert logkin.clean(log, fields=FIELDS).equals(expected)


def test_spark_gives_the_same_verdicts(write, session, request):
    log = write(*everyone())
    expected = logkin.clean(log, fields=FIELDS)
    request.getfixturevalue("tiny")
    assert logkin.clean(log, fields=FIELDS, spark=session).equals(expected)


def test_every_command_and_the_store_give_the_same_verdicts(write, tmp_path):
    log = write(*everyone())
    logkin.ingest(tmp_path / "store", log)
    rows = logkin.clean(log, fields=FIELDS)
    bots = rows["bot_reason"].count()
    assert logkin.clean(tmp_path / "store", fields=FIELDS).equals(rows)
    assert logkin.count(log, metrics="bot_requests").item() == bots
    assert logkin.sql("SELECT COUNT(*) FROM hits WHERE is_bot", log).item() == bots
    assert logkin.scan(log).filter("is_bot").select(pl.len()).collect().item() == bots
    assert logkin.report(log)["totals"]["bot_requests"].item() == bots


def test_a_table_keeps_its_verdicts_beside_a_log(write):
    pages = logkin.clean(write(*scanner()), fields="time,ip,url,user_agent,is_bot", where="path = '/about'")
    log = write(*scanner("192.0.2.5"), *reader("192.0.2.6"))
    rows = logkin.count([pages, log], by="ip,is_bot", metrics="requests", sort="ip").rows()
    assert rows == [("192.0.2.5", True, 7), ("192.0.2.6", False, 6), (ADDRESS, True, 1)]


def test_the_report_says_who_was_set_aside(write):
    spam = asking(["/"], "192.0.2.5", referrer="http://best-seo-offer.test/")
    log = write(*readers(), *scanner("192.0.2.6"), *swarm(chrome(78)), *spam)
    tables = logkin.report(log)
    assert tables["set_aside"].rows() == [("outdated agent", 12, 12), ("scanner", 1, 7), ("referrer spam", 1, 1)]
    assert tables["referrers"]["referrer_domain"].to_list() == ["www.google.com"]
    assert "outdated agent" in run("report", log).stdout.partition("Bots posing as browsers")[2]


def test_an_empty_connection_is_neither_a_probe_nor_a_bot(write):
    def odd(request, status, size):
        return f'{ADDRESS} - - [02/Mar/2026:10:00:00 +0000] "{request}" {status} {size} "-" "-"'

    log = write(odd("-", 400, 0), odd("", 400, 0), odd("-", 408, "-"), odd("-", 408, 3309), odd(r"\x16\x03", 400, 157))
    assert logkin.clean(log, fields="kind,is_bot").rows() == [("meta", False)] * 4 + [("probe", True)]


def test_a_missing_script_is_a_probe_only_if_a_scanner_asks_for_it(write):
    shell = ["/shell.php"]
    askers = [
        *scanner("192.0.2.1"),
        *asking(shell, "192.0.2.1", status=404),
        *asking([*shell, "/a.php", "/b.php"], "192.0.2.2", "curl/8.1", status=404),
        *asking([*shell, "/a.php", "/b.php"], "192.0.2.3", GOOGLEBOT, status=404),
        *reader("192.0.2.4"),
        *asking(shell, "192.0.2.4", status=404),
    ]
    log, where = write(*askers), "path = '/shell.php'"
    assert logkin.clean(log, fields="kind", where=where)["kind"].to_list() == ["probe", "probe", "page", "page"]
    assert set(logkin.clean(log, fields="kind", where=where, kind="page=/shell.php")["kind"]) == {"page"}


def test_a_pages_calls_to_itself_are_no_page_views(write):
    calls = {"?tick=7": 40, "?cf_action=sync_comments&post_id=1": 9000, "?_rsc=1x": 9000, "?page=2": 8000, "?q=": 900}
    log = write(
        *readers(),
        *reader(pages=["/a"]),
        *(hit(ADDRESS, f"/a{query}", 5, 200, size, SITE + "/a", CHROME) for query, size in calls.items()),
    )
    kinds = logkin.clean(log, fields="kind", where="query IS NOT NULL")["kind"].to_list()
    assert kinds == ["api", "api", "api", "page", "page"]


def test_the_real_logs_lose_their_bots_and_keep_their_people(data):
    assert judged("apache-2025")[2] <= 60
    assert judged("fens")[2] >= 280
    people = sum(len(places.split()) for places, _ in LABELS.values())
    assert sum(judged(name)[0] for name in LABELS) >= 0.98 * people
    xmlrpc = {"where": "method = 'POST' AND path LIKE '%/xmlrpc.php'", "metrics": "requests,bot_requests"}
    requests, by_bots = logkin.count(data / "apache-2025/apache_access.log", **xmlrpc).row(0)
    assert requests == 1513 and by_bots > 1500


@pytest.mark.parametrize("address", ["45.9.148.0", "2001:db8:7::"])
@pytest.mark.many_cases
def test_an_address_that_only_looks_masked_is_judged(write, engine, address):
    log = write(*readers(), *scanner(address))
    assert logkin.blocklist(log, **engine)[:, :2].rows() == [(address, "scanner")]


@pytest.mark.parametrize("unmasked", [0, 1], ids=["all", "since some day"])
def test_a_log_with_masked_addresses_accuses_no_network(write, engine, unmasked):
    masked = [line for number in range(6) for line in reader(f"198.51.{number}.0")]
    assert logkin.blocklist(write(*readers() * unmasked, *masked, *scanner("45.9.148.0")), **engine).is_empty()


def test_a_path_and_a_query_that_change_places_make_another_url(write):
    urls = [f"/{a}?/{b}" for a in range(6) for b in range(6)]
    log = write(*readers(), *asking(urls, gaps=(10, 40)))
    assert logkin.clean(log, fields="bot_reason", where=f"ip = '{ADDRESS}'")["bot_reason"].to_list() == ["scraper"] * 36


@pytest.mark.parametrize(
    ("assets", "links", "foreign"),
    [
        pytest.param(16, 5, ["/post"] * 3, id="few assets"),
        pytest.param(0, 21, ["/post"] * 3, id="no assets"),
        pytest.param(16, 2, ["/post"] * 40, id="more readers from there than from here"),
        pytest.param(40, 5, ["/photo.jpg"] * 9, id="it shows our images"),
    ],
)
def test_another_site_does_not_pass_for_this_one(write, assets, links, foreign):
    own = [hit(url=url, referrer=f"{SITE}/") for url in ["/app.css"] * assets + ["/about"] * links]
    log = write(*own, *(hit(url=url, referrer="https://blog.test/") for url in foreign))
    assert logkin.count(log, by="referrer_domain,channel", metrics="requests").sort("referrer_domain").rows() == [
        ("blog.test", "referral", len(foreign)),
        ("www.example.com", "internal", len(own)),
    ]
