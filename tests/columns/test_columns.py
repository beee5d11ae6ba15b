import ipaddress
import json
from datetime import date
from itertools import product
from random import Random

import polars as pl
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from publicsuffixlist import PublicSuffixList

import logkin
from logkin.addresses import networks as addresses
from logkin.base.packages import package_file
from logkin.columns import derive
from logkin.columns.column import Rules
from logkin.columns.origin import registrable
from logkin.hits import Hits
from logkin.times.zones import Zone
from tests.logs import FIREFOX, GOOGLEBOT, IPHONE, hit

KINDS = {
    "page": ["/", "/about", "/a.html", "/index.php?p=1", "/v1.2", "/feedback", "/blog/admin-tips/", "http://a.test/x"],
    "asset": ["/a.CSS?v=1", "/favicon.ico", "/wp-admin/js/a.js", "/_next/image?url=x"],
    "download": ["/a.pdf", "/a.tar.gz", "/a.7z"],
    "feed": ["/feed/", "/comments/feed/", "/rss.xml", "/?feed=rss2", "/blog?flav=atom"],
    "api": ["/api/v1/x", "//xmlrpc.php", "/wp-json/x", "/data.json"],
    "admin": ["/wp-login.php", "/wp-admin/", "/admin"],
    "meta": ["/robots.txt", "/sitemap_index.xml", "/.well-known/security.txt"],
    "probe": ["/.env", "/.git/config", "/a/../../etc/passwd", "/backup.sql", "/wp-config.php.bak"],
}


def values(write, fields, lines, **options):
    return logkin.clean(write(*lines), fields=fields, **options).rows()


def test_kinds(write):
    rows = values(write, "url,kind", (hit(url=url) for urls in KINDS.values() for url in urls))
    assert rows == [(url, kind) for kind, urls in KINDS.items() for url in urls]
    assert values(write, "kind", [hit(url="/feed/?a")], kind="page=/feed*") == [("page",)]


def test_parts_of_a_url(write):
    urls = [
        "/users/123/orders/9f3c4b1a77de02c5?x=1?y",
        "//a//1/2/3.html",
        "/550e8400-e29b-41d4-a716-446655440000/decade",
        "/v2/a.b/",
    ]
    assert values(write, "path,query,route,extension", (hit(url=url) for url in urls)) == [
        ("/users/123/orders/9f3c4b1a77de02c5", "x=1?y", "/users/{id}/orders/{id}", None),
        ("//a//1/2/3.html", None, "/a/{id}/{id}/{id}.html", "html"),
        (urls[2], None, "/{id}/decade", None),
        ("/v2/a.b/", None, "/v2/a.b/", None),
    ]


def test_agents(write):
    cubot = "Mozilla/5.0 (Linux; Android 11; CUBOT X30) AppleWebKit/537.36 Chrome/120.0.0.0 Mobile Safari/537.36"
    tablet = "Mozilla/5.0 (Linux; Android 13; SM-X200) AppleWebKit/537.36 Chrome/120.0.0.0 Safari/537.36"
    assert values(
        write, "browser,browser_version,os,device,is_bot", (hit(agent=a) for a in (FIREFOX, IPHONE, cubot, tablet))
    ) == [
        ("Firefox", "126", "Linux", "desktop", False),
        ("Mobile Safari", "17", "iOS", "mobile", False),
        ("Chrome Mobile", "120", "Android", "mobile", False),
        ("Chrome", "120", "Android", "tablet", False),
    ]


def test_bots_have_names_and_kinds(write):
    bots = {
        GOOGLEBOT: ("Googlebot", "search"),
        "Mozilla/5.0 AppleWebKit/537.36 (KHTML, like Gecko; compatible; GPTBot/1.2; +https://openai.com/gptbot)": (
            "GPTBot",
            "AI crawler",
        ),
        "Mozilla/5.0 (compatible; AhrefsBot/7.0; +http://ahrefs.com/robot/)": ("AhrefsBot", "SEO"),
        "DNSPod-Monitor/1.0": ("DNSPod-Monitor", "monitor"),
        "Mozilla/5.0 (compatible;YoudaoFeedFetcher/1.0;http://www.youdao.com/;1 subscribers;)": (
            "YoudaoFeedFetcher",
            "feed",
        ),
        "curl/8.5.0": ("curl", "script"),
        "Mozilla/5.0 zgrab/0.x": ("zgrab", "scanner"),
        "-": ("(no agent)", "other"),
        FIREFOX: (None, None),
    }
    assert values(write, "bot,bot_kind", (hit(agent=agent) for agent in bots)) == list(bots.values())
    assert values(write, "is_bot", [hit(), hit(agent=IPHONE)], bot="FIREFOX/12") == [(True,), (False,)]


def test_a_log_without_agents_has_no_bots(write):
    assert values(write, "is_bot,is_page_view", [hit().partition(' "-"')[0]]) == [(False, True)]


@pytest.mark.parametrize(("name", "column"), [("test_ua.yaml", "browser"), ("test_os.yaml", "os")])
def test_families_match_uap_core(data, name, column):
    cases = yaml.safe_load((data / "uap-core" / name).read_text("utf-8"))["test_cases"]
    agents = pl.DataFrame({"user_agent": [case["user_agent_string"] for case in cases]})
    found = derive(Hits.of(agents), [column], Rules(Zone()))[column].series()
    # The cases come from one commit of the rules, and the installed rules from another.
    assert (found == pl.Series(case["family"] for case in cases)).mean() > 0.99


def test_channels_and_sources(write):
    arrivals = {
        ("/", "-"): ("direct", None),
        ("/", "https://WWW.Google.co.uk:443/search?q=x"): ("search", "Google"),
        ("/", "https://mail.google.com/"): ("referral", "mail.google.com"),
        ("/", "https://gemini.google.com/app"): ("AI assistant", "Gemini"),
        ("/?utm_source=chatgpt.com", "-"): ("AI assistant", "ChatGPT"),
        ("/", "https://t.co/x"): ("social", "X"),
        ("/", "https://www.not-t.co/x"): ("referral", "not-t.co"),
        ("/?utm_source=my+n%C3%A9ws&utm_medium=email", "https://t.co/x"): ("campaign", "my néws"),
        ("/", "https://user@blog.example.co.uk/x"): ("internal", None),
        ("/", "https://other.co.uk/"): ("referral", "other.co.uk"),
    }
    lines = [hit(url=url, referrer=referrer) for url, referrer in arrivals]
    assert values(write, "channel,source", lines, site="www.example.co.uk") == list(arrivals.values())


def test_sites_are_inferred_from_all_referred_assets(write, engine):
    assets = [
        hit(url="/a.css", referrer=f"https://{site}/") for site in ["www.a.test"] * 20 + ["b.test"] * 5 + ["c.test"]
    ]
    pages = [hit(referrer=f"https://{site}.test/", at=86400) for site in "abc"]
    rows = values(write, "channel", [*assets, *pages], since="2026-03-03", **engine)
    assert rows == [("internal",), ("internal",), ("referral",)]


def test_a_search_engine_is_never_taken_for_the_site(write):
    assert values(write, "channel", [hit(referrer="https://www.google.com/")]) == [("search",)]


def test_places_match_the_databases_source_records(data, write):
    def records(name):
        entries = json.loads((data / "maxmind" / f"GeoLite2-{name}-Test.json").read_text("utf-8"))
        return {
            str(ipaddress.ip_network(network, False)[0]): record
            for entry in entries
            for network, record in entry.items()
        }

    cities, systems = records("City"), records("ASN")
    geoip = [data / "maxmind" / f"GeoLite2-{name}-Test.mmdb" for name in ("City", "ASN")]
    cities = {ip: one for ip, one in cities.items() if "country" in one}  # for the others the registries answer
    assert values(write, "country,city", (hit(ip=ip) for ip in [*cities, "a.test"]), geoip=geoip) == [
        *((one["country"]["iso_code"], one.get("city", {}).get("names", {}).get("en")) for one in cities.values()),
        (None, None),
    ]
    assert values(write, "asn", (hit(ip=ip) for ip in systems), geoip=geoip) == [
        (record["autonomous_system_number"],) for record in systems.values()
    ]


def test_buckets_follow_the_zone(write):
    line = hit(at="31/May/2026:18:45:10 +0000")
    (row,) = values(write, "hour,day,week,month,weekday,hour_of_day", [line], tz="+05:30")
    assert (row[0].isoformat(), *row[1:]) == (
        "2026-06-01T00:00:00+05:30",
        date(2026, 6, 1),
        date(2026, 6, 1),
        "2026-06",
        "Mon",
        0,
    )


def test_the_hour_that_the_clocks_repeat_is_two_hours(write):
    log = write(hit(at="25/Oct/2026:02:30:00 +0200"), hit(at="25/Oct/2026:02:30:00 +0100"))
    expected = ["2026-10-25T02:00:00+02:00", "2026-10-25T02:00:00+01:00"]
    for table in (
        logkin.count(log, by="hour", tz="Europe/Paris"),
        logkin.sql("SELECT hour FROM hits", log, tz="Europe/Paris"),
    ):
        assert [hour.isoformat() for hour in table["hour"]] == expected


def test_inputs_with_different_offsets_use_utc(write):
    east, west = (write(hit(at=f"02/Mar/2026:01:00:00 {offset}")) for offset in ("+0800", "-0500"))
    assert logkin.clean(east, fields="day").item() == date(2026, 3, 2)
    assert logkin.clean(east, west, fields="day")["day"].to_list() == [date(2026, 3, 1), date(2026, 3, 2)]


@given(st.ip_addresses(), st.integers(0, 128), st.lists(st.integers(0, 127), min_size=20, max_size=20))
def test_networks_agree_with_the_standard_library(address, prefix, flips):
    network = ipaddress.ip_network((address, prefix % (address.max_prefixlen + 1)), strict=False)
    others = [type(address)(int(address) ^ 1 << bit % address.max_prefixlen) for bit in flips]
    others = [one for one in others if not getattr(one, "ipv4_mapped", None)]
    normal = addresses.normalise(pl.Series([one.exploded for one in others], dtype=pl.String))
    assert [ipaddress.ip_address(one) for one in normal] == others
    assert addresses.in_networks(normal, (network,)).to_list() == [one in network for one in others]


@given(st.lists(st.sampled_from([0, 0, 0, 1, 0x10, 0xDB8, 0xFE80]), min_size=8, max_size=8))
def test_networks_agree_wherever_zeros_are_left_out(groups):
    address = ipaddress.ip_address(":".join(f"{group:x}" for group in groups))
    others = [address, *(ipaddress.IPv6Address(int(address) ^ 1 << bit) for bit in range(128))]
    normal = addresses.normalise(pl.Series([one.exploded for one in others]))
    for prefix in (0, 7, 16, 29, 32, 48, 64, 90, 96, 104, 112, 127, 128):
        network = ipaddress.ip_network((address, prefix), strict=False)
        assert addresses.in_networks(normal, (network,)).to_list() == [one in network for one in others]


def test_a_masked_address_is_the_start_of_its_network_wherever_it_has_zeros():
    spelled = (":".join(groups) for groups in product(["0", "10"], repeat=8))
    networks = {address: ipaddress.ip_network((address, 48), strict=False) for address in spelled}
    masked = addresses.mask(addresses.normalise(pl.Series(list(networks))))
    assert masked.to_list() == [str(network[0]) for network in networks.values()]


def test_registrable_domains_are_those_of_the_whole_public_suffix_list():
    text = package_file("publicsuffixlist", "public_suffix_list.dat").read_text("utf-8")
    rules = [line.lstrip("!*.") for line in text.split("\n") if line and not line.startswith("//")]
    odd = [line.lstrip("!*.") for line in text.split("\n") if line.startswith(("!", "*"))]
    whole, random = PublicSuffixList(), Random(1)
    for some in (random.sample(rules, 8) + random.sample(odd, 8) for _ in range(12)):
        names = [start + rule for rule in some if rule.isascii() for start in ("", "a.", "www.", "b.a.")]
        for tried in (names, [*names[:3], "a.xn--55qx5d.cn", "b.a.公司.cn"]):
            assert registrable(pl.Series(tried)).to_list() == [whole.privatesuffix(name) or name for name in tried]


def test_agents_that_the_crawler_list_misplaces(write):
    sogou = "Mozilla/5.0 (Linux; Android 10) AppleWebKit/537.36 Mobile Safari/537.36 SogouMSE,SogouMobileBrowser/5.28"
    kinds = {
        "DigitalOcean Uptime Probe 0.1 https://www.digitalocean.com/": "monitor",
        "Instapaper/4.0": "other",
        "Hello World": "scanner",
        "Mozilla/5.0 (Windows NT 6.1; rv:6.0) Gecko/20110814 Firefox/6.0 Google favicon": "other",
        "Mozilla/5.0 (compatible; SemrushBot/7~bl; +http://www.semrush.com/bot.html)": "SEO",
        "Sogou web spider/4.0": "search",
        sogou: None,
    }
    assert values(write, "bot_kind", (hit(agent=agent) for agent in kinds)) == [(kind,) for kind in kinds.values()]


def test_media_and_apis_are_no_pages(write):
    kinds = {"/a.xbm": "asset", "/a.mpg": "download", "/a.aiff": "download", "/v1-me": "api"}
    kinds |= dict.fromkeys(["/v2-release-notes", "/sites/example.com.au", "/cgi/a.pl"], "page")
    assert values(write, "kind", (hit(url=url) for url in kinds)) == [(kind,) for kind in kinds.values()]


def test_apps_tags_in_any_case_and_bare_addresses_get_their_channel(write):
    found = {
        hit(referrer="android-app://com.twitter.android/"): ("social", "X"),
        hit(referrer="android-app://com.google.android.googlequicksearchbox/"): ("search", "Google"),
        hit(url="/?utm_source=ChatGPT.com"): ("AI assistant", "ChatGPT"),
        hit(url="/?UTM_SOURCE=News"): ("campaign", "News"),
        hit(referrer="https://192.0.2.80:443/"): ("direct", None),
        hit(referrer="android-app://com.google.android.gm/"): ("referral", "mail.google.com"),
        hit(referrer="http://192.0.2.81/wiki"): ("referral", "192.0.2.81"),
    }
    assert values(write, "channel,source", found, site="example.com") == list(found.values())


def test_the_servers_own_address_is_no_source_with_a_path_either(write):
    referrers = ["http://192.0.2.80/", "http://192.0.2.80/a", *["https://www.example.com/"] * 30]
    assert values(write, "source", (hit(referrer=one) for one in referrers))[:2] == [(None,), (None,)]


def test_network(write):
    lines = (hit(ip) for ip in ("192.0.2.77", "2001:db8:1:2::9", "a.example.net"))
    assert values(write, "network", lines, anonymize=True) == [("192.0.2.0/24",), ("2001:db8:1::/48",), (None,)]


def test_a_path_is_readable_unless_that_could_mislead(write):
    paths = {
        "/%E6%95%B0%20a+b?x=%20": "/数 a+b",
        "/%D3%E": "/%D3%E",
        "/%1B[2J": "/%1B[2J",
        "/%E2%80%AEa": "/%E2%80%AEa",
    }
    assert values(write, "readable_path", (hit(url=url) for url in paths)) == [(one,) for one in paths.values()]


def test_referrer_path_and_search_terms(write):
    found = {
        hit(referrer="https://www.bing.com/search?form=x&q=oak+t%C3%A4ble"): ("/search", "oak täble"),
        hit(referrer="http://www.baidu.com/s?wd=hadoop"): ("/s", "hadoop"),
        hit(referrer="https://www.google.com/url?q=https://example.com/"): ("/url", None),
        hit(referrer="https://a.test?q=no#x"): ("/", None),
        hit(url="/?s=lamp", referrer="a.test/b"): ("/b", "lamp"),
        hit(): (None, None),
    }
    assert values(write, "referrer_path,search_terms", found) == list(found.values())
    assert set(values(write, "search_terms", found, anonymize=True)) == {(None,)}


def test_a_value_too_long_to_be_typed_is_no_search(write):
    urls = ["/?q=" + "a" * 1000, "/?q=" + "a" * 1001, "/?x=" + "a" * 2000 + "&q=oak", "/"]
    terms = logkin.clean(write(*(hit(url=url) for url in urls)), fields="search_terms")["search_terms"]
    assert terms.to_list() == ["a" * 1000, None, "oak", None]
