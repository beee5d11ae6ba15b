import pytest

import logkin
from tests.conduct.clients import ADDRESS, BOTS, PEOPLE, PROBES, asking, numbered, reader, readers, scanner
from tests.logs import GOOGLEBOT, IPHONE, hit, run

HOSTILE = ("scanner", "password guessing", "flood")


def listed(log, **options):
    return dict(logkin.blocklist(log, **options).select("ip", "reason").rows())


@pytest.mark.parametrize(
    "name", [name for name in BOTS if name not in ("asking by address", "probes with a forged referrer")]
)
@pytest.mark.many_cases
def test_only_hostile_conduct_is_listed(write, name):
    reason, lines = BOTS[name]
    assert listed(write(*readers(), *lines)) == ({ADDRESS: reason} if reason in HOSTILE else {})


def test_the_columns(write, engine):
    log = write(*readers(), *scanner(), *asking(PROBES, "2001:db8::7", "curl/8.1", status=404, gaps=(2, 2)))
    rows = logkin.blocklist(log, **engine)
    assert rows.columns == ["ip", "reason", "requests", "first_seen", "last_seen"]
    assert rows[:, :3].rows() == [(ADDRESS, "scanner", 7), ("2001:db8::7", "scanner", 6)]
    assert (rows["last_seen"] - rows["first_seen"])[1].seconds == 10


SPARED = {
    **PEOPLE,
    "a CDN": scanner("162.158.1.1"),
    "a private address": scanner("192.168.1.9"),
    "a host name": scanner("crawl.example.net"),
    "no client's address": scanner("255.255.255.255"),
    "a person's too": [*scanner(), *reader(agent=IPHONE, at=3 * 86400)],
    "a reader's own agent": [*reader(), *asking(PROBES * 5, status=404)],
    "one probe": asking(["/.env"] * 30, status=404),
    "framed by images": asking(PROBES, status=404, referrer="https://evil.test/"),
    "framed by a flood of images": asking(["/"] * 900, gaps=(0, 1), referrer="https://evil.test/"),
    "a search engine on dead links": asking(numbered("/old{}.php", 300), agent=GOOGLEBOT, status=404, gaps=(0, 1)),
    "a search engine led to secrets": [
        *asking(["/"], "66.249.66.1", GOOGLEBOT, at=86400),
        *scanner("66.249.66.1", GOOGLEBOT),
    ],
    "a search engine in a cloud": [
        *asking(["/a"], "52.95.110.1", "DuckDuckBot/1.1; (+http://duckduckgo.com/duckduckbot.html)", at=86400),
        *scanner("52.95.110.1"),
    ],
    "a listener in a cloud": [*asking(["/ep.mp3"], "52.95.110.1", "AntennaPod/3.2.0"), *scanner("52.95.110.1")],
    "an API's user": asking(["/api/orders"] * 900, agent="python-requests/2.32", gaps=(0, 1)),
    "a webhook": asking(["/hooks/pay"] * 900, agent="Stripe/1.0", gaps=(0, 0), method="POST"),
    "a link's preview": asking(PROBES, agent="facebookexternalhit/1.1", status=404),
    "three old bookmarks": asking(numbered("/old{}.php", 3), status=404, gaps=(10, 40)),
    "Jetpack": asking(["/xmlrpc.php?for=jetpack"] * 50, agent="Jetpack by WordPress.com", method="POST"),
}


@pytest.mark.parametrize("name", SPARED)
@pytest.mark.many_cases
def test_who_is_never_listed(write, name):
    log = write(*readers(), *scanner("192.0.2.66"), *SPARED[name])
    assert listed(log) == listed(log, trust_proxy="none", until="2026-03-02") == {"192.0.2.66": "scanner"}


EDGES = """
24.110.200.1 51.72.40.159 51.72.97.1 51.74.20.1 51.74.22.255 23.228.247.1 23.228.251.1 51.74.255.1 2001:3fc6:5::1
2600:9000:6fff::1 2600:1f18:7530:72ff::1 2a05:d014:1362:b000::1 90.98.0.1 90.98.191.1 2a04:4e43::1 2a04:4e44::1
34.96.15.1 34.127.192.1
"""
BESIDE_EDGES = "34.96.16.1 51.72.40.160 51.74.23.1 90.98.192.1 2600:1f18:7530:7300::1 2a04:4e45::1"


def test_a_cdns_edges_are_not_listed_and_their_header_is_read(write):
    edges, others = EDGES.split(), BESIDE_EDGES.split()
    assert sorted(listed(write(*(line for ip in edges + others for line in scanner(ip))))) == sorted(others)
    log = write(*(f'{hit(ip)} "{ADDRESS}"' for ip in edges + others))
    assert logkin.clean(log)["ip"].to_list() == [ADDRESS] * len(edges) + others


def test_a_site_that_sends_many_referrers_cannot_frame_its_readers(write):
    log = write(*readers(assets=False), *asking(["/wp-login.php"] * 30, method="POST", referrer="https://evil.test/"))
    assert listed(log) == listed(log, site="example.com") == {}
    assert listed(log, site="evil.test") == {ADDRESS: "password guessing"}


def test_a_search_engines_name_does_not_cover_a_scan(write):
    assert listed(write(*scanner(agent=GOOGLEBOT))) == {ADDRESS: "scanner"}


def test_filters_and_allow_choose(write):
    log = write(*scanner(), *scanner("192.0.2.66", at=86400))
    assert [*listed(log, since="2026-03-03")] == [*listed(log, allow="203.0.113.0/24")] == ["192.0.2.66"]
    with pytest.raises(logkin.UsageError, match="Write a range"):
        listed(log, allow="office")


def test_an_address_from_a_header_needs_an_explicit_proxy(write):
    log = write(*(f'{line} "{ADDRESS}"' for line in scanner("10.0.0.1")))
    done = run("blocklist", log, "--format", "plain")
    assert (done.stdout, "--trust-proxy" in done.stderr) == ("", True)
    assert listed(log, trust_proxy="10.9.0.0/16") == {}
    assert listed(log, trust_proxy="10.0.0.1") == {ADDRESS: "scanner"}


def test_masked_addresses_are_refused(write, tmp_path):
    logkin.ingest(tmp_path / "store", log := write(*scanner()), anonymize=True)
    assert "masked addresses" in run("blocklist", tmp_path / "store", status=2).stderr
    assert "--anonymize" in run("blocklist", log, "--anonymize", status=2).stderr
