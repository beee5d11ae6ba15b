"""What an address adds to a verdict. The addresses are in their providers' published ranges."""

import ipaddress
from random import Random

import iporigin
import polars as pl
import pytest

import logkin
from logkin.addresses.providers import OPERATOR_NAMES, provider_of
from tests.conduct.clients import CHROME, EXPLORER, GOOGLE, SITE, asking, chrome, reader, readers, scanner
from tests.logs import FIREFOX, GOOGLEBOT, IPHONE, hit, run

AWS, HETZNER, RELAY, PREFETCHER, HOME = "52.95.110.1", "144.76.34.1", "146.75.200.1", "193.186.4.9", "203.0.113.9"


def searchers(count, bare=0, network="198.51.100"):
    return [line for n in range(count) for line in reader(f"{network}.{n + 1}", assets=n >= bare, at=100 * n)]


def reason(log, ip, **options):
    return set(logkin.clean(log, fields="bot_reason", where=f"ip = '{ip}'", **options)["bot_reason"])


def test_providers_are_those_of_the_lists_own_lookup():
    random, data = Random(1), iporigin._data.dataset()
    edges = {4: [*data.v4_starts, *data.v4_ends], 6: [*data.v6_starts, *data.v6_ends]}
    kinds = {4: ipaddress.IPv4Address, 6: ipaddress.IPv6Address}
    numbers = [
        (version, one + step) for version in edges for one in random.sample(edges[version], 500) for step in (-1, 0, 1)
    ]
    addresses = [str(kinds[version](number)) for version, number in numbers]
    addresses += ["192.0.2.1", "203.0.113.9", "2001:db8::1"]
    expected = [iporigin.classify(address).provider or None for address in addresses]
    odd = ["crawl.example.net", "52.95.110.999", "52.95.110", "unix:", "", None]
    assert (
        provider_of(pl.Series(addresses + odd)).to_list()
        == [OPERATOR_NAMES.get(one, one) for one in expected] + [None] * 6
    )


def test_countries_and_providers_need_no_database(write, engine):
    log = write(*map(hit, ["8.8.8.8", HETZNER, "1.0.16.1", "2a01:4f8::1", "162.158.1.1", "10.0.0.1", "a.example.net"]))
    assert logkin.clean(log, fields="country,provider", **engine).rows() == [
        ("US", "Google"),
        ("DE", "Hetzner"),
        ("JP", None),
        ("DE", "Hetzner"),
        (None, "Cloudflare"),
        (None, None),
        (None, None),
    ]


def test_an_anonymized_store_knows_what_only_the_whole_address_tells(write, tmp_path):
    data = iporigin._data.dataset()
    exits = (one for one, label in zip(data.v4_starts, data.v4_labels, strict=True) if data.labels[label][0] == "Tor")
    address = str(ipaddress.IPv4Address(next(one for one in exits if data.find(one // 256 * 256, 4) is None)))
    log = write(hit(address), hit(HETZNER), hit("66.249.66.1", agent=GOOGLEBOT), hit(HETZNER, agent=GOOGLEBOT))
    logkin.ingest(tmp_path / "store", log, anonymize=True)
    fields = "provider,country,is_verified"
    assert logkin.clean(log, fields=fields)["provider"][0] == "Tor"
    assert logkin.clean(tmp_path / "store", fields=fields).equals(logkin.clean(log, fields=fields))
    assert logkin.count(tmp_path / "store", by=fields).equals(logkin.count(log, by=fields))


CLIENTS = {
    "one bare page from a cloud": (AWS, asking(["/post"], AWS), "cloud"),
    "a headless browser": (AWS, [*reader(AWS, pages=["/post"], referrer="-")], "cloud"),
    "a forged search": (AWS, asking(["/post"], AWS, referrer=GOOGLE), "cloud"),
    "a search, and links": (AWS, [*reader(AWS, assets=False)], None),
    "a search, and assets": (AWS, [*reader(AWS, pages=["/post"])], None),
    "a company's gateway": (AWS, [*reader(AWS, referrer="-")], None),
    "Private Relay": (RELAY, asking(["/post"], RELAY, IPHONE.replace("17.4", "26.0")), None),
    "many behind Private Relay": (RELAY, [hit(RELAY, "/post", n, agent=f"{CHROME} Edg/{n}") for n in range(12)], None),
    "a prefetch": (PREFETCHER, asking(["/post"], PREFETCHER, referrer=GOOGLE), "prefetch"),
    "the front page alone": (HOME, asking(["/"]), "no assets"),
    "the front page from a cache": (HOME, asking(["/"], status=304), None),
    "a file": (HOME, asking(["/paper.pdf"], agent=EXPLORER), None),
    "a file from a cloud": (AWS, asking(["/paper.pdf"], AWS), "cloud"),
    "a newsletter's reader": (HOME, asking(["/?utm_source=news"]), None),
    "a newsletter's scanner": (AWS, asking(["/?utm_source=news", "/app.css"], AWS), "cloud"),
    "by address, with assets": (HOME, asking(["/", "/app.css"], referrer="http://192.0.2.80/"), "scanner"),
    "an ancient browser with assets": (HOME, [*reader(agent=EXPLORER, pages=["/"], referrer="-")], "outdated agent"),
    "past midnight": (HOME, asking(["/a", "/b"], agent=chrome(128), at=14 * 3600 + 60, referrer=SITE + "/"), None),
}


@pytest.mark.parametrize("name", CLIENTS)
@pytest.mark.many_cases
def test_the_signs_add_up(write, name):
    address, lines, expected = CLIENTS[name]
    assert reason(write(*readers(), *lines), address) == {expected}


@pytest.mark.parametrize(("count", "bare", "expected"), [(40, 0, "no assets"), (40, 16, None), (10, 0, None)])
@pytest.mark.many_cases
def test_readers_from_search_engines_say_what_being_bare_is_worth(write, engine, count, bare, expected):
    assert reason(write(*searchers(count, bare), *asking(["/post"])), HOME, **engine) == {expected}


def test_a_cloud_is_no_sign_where_the_readers_are_in_one(write):
    headless = reader(AWS, pages=["/post"], referrer="-")
    assert reason(write(*searchers(20, network="144.76.34"), *headless), AWS) == {None}


def test_bots_that_forge_a_search_do_not_make_clouds_look_usual(write):
    forged = [hit(f"144.76.34.{n}", "/post", n, referrer=GOOGLE, agent=CHROME) for n in range(1, 60)]
    assert logkin.count(write(*readers(), *forged), metrics="visitors,set_aside").row(0) == (10, 59)


def test_readers_who_all_come_through_one_cloud_address_show_a_balancer(write):
    agents = [CHROME, FIREFOX, IPHONE, chrome(139), chrome(138)]
    people = [line for n, agent in enumerate(agents) for line in reader(AWS, agent, referrer="-", at=n)]
    log = write(*people, *asking(["/"], AWS, GOOGLEBOT), *scanner(AWS, chrome(137)))
    assert logkin.count(log, where="browser_version <> '137'", metrics="visitors").item() == 5
    assert logkin.clean(log, fields="is_verified")["is_verified"].count() == 0
    assert logkin.blocklist(log).is_empty()
    assert "rules about one address are off" in run("count", log).stderr


def test_a_busy_bot_in_a_cloud_is_no_balancer(write):
    busy = [hit(AWS, f"/{n}", n, referrer=SITE + "/", agent=chrome(140 - n % 4)) for n in range(200)]
    log = write(*readers(), *busy, *scanner(HETZNER))
    assert HETZNER in logkin.blocklist(log)["ip"]


@pytest.mark.parametrize("with_hosts", [False, True])
def test_a_site_with_a_name_is_not_called_by_its_address(write, with_hosts):
    urls, address = ["/", "/app.css", "/app.js", "/a.png"], "192.0.2.80"
    bots = [
        line for n in range(30) for line in asking(urls, f"203.0.113.{n + 1}", EXPLORER, referrer=f"http://{address}/")
    ]
    people = searchers(3)
    if with_hosts:
        bots, people = [f"{address}:80 {line}" for line in bots], [f"www.example.com:443 {line}" for line in people]
    log = write(*bots, *people)
    assert logkin.count(log, metrics="visitors,set_aside").row(0) == (3, 30)
    text = " ".join(run("report", log).stdout.split())
    assert "left out of Referrers: example.com (" in text
    assert "Visitors may be too high: 30 of 33 browsers here were bots" in text


def test_the_report_doubts_visitors_who_loaded_nothing(write):
    assert "only 0 of 10 loaded an image" in run("report", write(*readers(assets=False))).stdout
    assert "too high" not in run("report", write(*readers())).stdout
