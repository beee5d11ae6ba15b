"""Fake crawlers, robots.txt, and players."""

from random import Random
from uuid import UUID

import pytest
from protego import Protego

import logkin
from tests.conduct.clients import CHROME, asking, reader, scanner
from tests.logs import GOOGLEBOT, hit, run

BINGBOT = "Mozilla/5.0 (compatible; bingbot/2.0; +http://www.bing.com/bingbot.htm)"
GPTBOT = "Mozilla/5.0 AppleWebKit/537.36 (KHTML, like Gecko; compatible; GPTBot/1.2; +https://openai.com/gptbot)"
CLAUDEBOT = "Mozilla/5.0 AppleWebKit/537.36 (KHTML, like Gecko; compatible; ClaudeBot/1.0; +claudebot@anthropic.com)"
HOME = "203.0.113.9"
CRAWLERS = [
    ("66.249.66.1", GOOGLEBOT, True),
    ("2001:4860:4801:10::1", GOOGLEBOT, True),
    (HOME, GOOGLEBOT, False),
    ("52.95.110.1", GOOGLEBOT, False),
    ("34.82.1.5", GOOGLEBOT, None),  # Google Cloud
    ("162.158.1.1", GOOGLEBOT, None),  # Cloudflare
    ("192.88.134.5", GOOGLEBOT, None),  # Sucuri
    ("172.225.1.1", GOOGLEBOT, None),  # Akamai
    ("crawl-66-249-66-1.googlebot.com", GOOGLEBOT, None),
    ("157.55.39.1", BINGBOT, True),
    ("157.56.93.1", BINGBOT, None),  # its range in 2013
    (HOME, BINGBOT, False),
    ("20.171.207.1", GPTBOT, True),
    ("144.76.34.1", GPTBOT, False),
    ("52.95.110.1", CLAUDEBOT, None),
    ("17.241.75.1", "Mozilla/5.0 (compatible; Applebot/0.1)", True),
    (HOME, "Feedly/1.0 (+http://www.feedly.com/fetcher.html; like FeedFetcher-Google)", None),
    (HOME, "facebookexternalhit/1.1 Facebot Twitterbot/1.0", None),  # a phone's preview of a link
    (HOME, "Mozilla/5.0 (compatible; YandexBot/3.0)", None),
    ("66.249.66.1", CHROME, None),
]


def test_a_crawler_is_a_fake_only_beyond_doubt(write, engine):
    log = write(*(hit(ip, agent=agent) for ip, agent, _ in CRAWLERS))
    assert logkin.clean(log, fields="ip,user_agent,is_verified", **engine).rows() == CRAWLERS


def test_the_fakes_of_a_real_log(data):
    log = data / "elastic-examples/apache_logs"
    assert logkin.count(log, by="bot", metrics="ips", where="NOT is_verified").rows() == [("Googlebot", 4)]
    assert logkin.report(log)["bots"].filter(bot="Googlebot")["is_verified"].to_list() == [True, False]


def test_a_fake_does_not_spare_its_address(write):
    log = write(*(line for ip in (HOME, "66.249.66.1") for line in [*scanner(ip), hit(ip, agent=GOOGLEBOT)]))
    assert logkin.blocklist(log)["ip"].to_list() == [HOME]


ROBOTS = """
# ours
User-agent: GPTBot
Disallow: /

User-agent: Googlebot
Allow: /private/index.html
Disallow: /private
Disallow: /*.pdf$  # papers
Disallow: /*?sort=

User-agent: *
Disallow: /caf%C3%A9
Disallow: /%7Eana
Disallow /a/b
Allow: /a/b/a
"""


def test_is_disallowed_is_what_protego_says_of_each_request(write, tmp_path):
    random, pieces = (
        Random(1),
        "/ / /a /b private index.html .pdf ?sort= ? x caf%C3%A9 café ~ana %7eana robots.txt".split(),
    )
    urls = ["/" + "".join(random.choices(pieces, k=random.randrange(5))).removeprefix("/") for _ in range(4000)]
    agents = random.choices([GOOGLEBOT, GPTBOT, BINGBOT], k=len(urls))
    (robots := tmp_path / "robots.txt").write_text(ROBOTS.replace("\n", "\r\n"), "utf-8-sig")
    log = write(*(hit(url=url, agent=agent) for url, agent in zip(urls, agents, strict=True)), *reader())
    rules = Protego.parse(ROBOTS)
    expected = [not rules.can_fetch(f"http://a.test{url}", agent) for url, agent in zip(urls, agents, strict=True)]
    assert 1000 < sum(expected) < 3000
    assert logkin.clean(log, fields="is_disallowed", robots=robots).to_series().to_list() == expected + [None] * 6


@pytest.mark.parametrize(
    ("text", "message"),
    [(b"<html>Not found</html>", "no User-agent"), (ROBOTS.encode("utf-16"), "UTF-16"), (None, "cannot read")],
)
def test_a_file_that_is_no_robots_txt_is_refused(write, tmp_path, text, message):
    if text:
        (tmp_path / "robots.txt").write_bytes(text)
    with pytest.raises(logkin.UsageError, match=message):
        logkin.count(write(hit()), robots=tmp_path / "robots.txt")


@pytest.mark.parametrize("rule", ["/a", "/" + "a*" * 50_000 + "\nDisallow: /a"], ids=["plain", "very long"])
def test_a_group_may_name_a_crawler_with_its_version(write, tmp_path, rule):
    (robots := tmp_path / "robots.txt").write_text(f"User-agent: GPTBot/1.0\nDisallow: {rule}\n")
    log = write(*asking(["/a", *(f"/{n}" for n in range(9))], "20.171.207.1", GPTBOT))
    assert logkin.count(log, robots=robots, where="is_disallowed", metrics="requests").item() == 1
    assert "disallowed" in run("report", log, "--robots", robots).stdout


def test_an_anonymized_store_does_not_guess_at_a_dropped_query(write, tmp_path):
    (robots := tmp_path / "robots.txt").write_text(ROBOTS)
    logkin.ingest(tmp_path / "store", write(*asking(["/a.pdf?x=1", "/a.pdf", "/"], agent=GOOGLEBOT)), anonymize=True)
    assert logkin.clean(tmp_path / "store", fields="is_disallowed", robots=robots)[:, 0].to_list() == [
        None,
        True,
        False,
    ]


def test_is_disallowed_needs_the_file(write):
    assert "--robots" in run("count", write(hit()), "--by", "is_disallowed", status=2).stderr


def test_the_report_sets_what_ai_crawlers_take_against_what_they_send(write, tmp_path):
    (robots := tmp_path / "robots.txt").write_text(ROBOTS)
    log = write(
        *asking(["/robots.txt", "/a", "/b"], "20.171.207.1", GPTBOT),
        *asking(["/a"] * 5, HOME, GPTBOT),
        *asking(["/a", "/~ana"], "52.95.110.1", CLAUDEBOT),
        *asking(["/a"], "192.0.2.9", "Mozilla/5.0 (compatible; Bytespider)"),
        *reader("192.0.2.1", referrer="https://chatgpt.com/"),
        *reader("192.0.2.2", pages=["/a?utm_source=chatgpt.com"], referrer="-"),
    )
    expected = [
        ("GPTBot", "ChatGPT", 3, 300, 2, 2),
        ("ClaudeBot", "Claude", 2, 200, 1, 0),
        ("Bytespider", None, 1, 100, 0, None),
    ]
    logkin.ingest(tmp_path / "store", log)
    for source in (log, tmp_path / "store"):
        assert logkin.report(source, robots=robots)["ai_bots"].rows() == expected
    assert logkin.report(log)["ai_bots"].columns == ["bot", "assistant", "requests", "bytes", "visits_sent"]


PLAYERS = [
    "AppleCoreMedia/1.0.0.21A329 (iPhone; U; CPU OS 17_0 like Mac OS X; en_us)",
    "Spotify/8.9.10 Android/34 (Pixel 8)",
    "Overcast/3.0 (+http://overcast.fm/; iOS podcast app)",
    "Pocket Casts",
    "AntennaPod/3.2.0",
    "VLC/3.0.20 LibVLC/3.0.20",
    "Podcasts/1555.2.1 CFNetwork/1237 Darwin/20.4.0",
    "Radio/2.1 (Linux;Android 14) ExoPlayerLib/2.19.1",
]
FETCHERS = ["Spotify/1.0", "Overcast/1.0 Podcast Sync (12 subscribers)", "curl/8.1", GOOGLEBOT]


def test_a_player_that_fetches_media_is_a_person_and_its_ranges_are_one_download(write, engine):
    def lines(agent):
        return [hit(url="/feed.xml", agent=agent), *asking(["/ep1.mp3?from=feed"] * 40, agent=agent, status=206)]

    log = write(*(line for agent in PLAYERS + FETCHERS for line in lines(agent)))
    rows = logkin.count(log, by="kind", metrics="downloads,bot_requests,visitors", sort="kind", **engine).rows()
    assert rows == [("download", 8, 160, 0), ("feed", 0, 12, 0)]


def test_downloads_stay_apart_under_masks_and_in_a_store(write, tmp_path):
    log = write(
        *asking([f"/files/{name}@example.org/cv.pdf" for name in ("ana", "bob", "ana")]), hit(url="/a.pdf", status=404)
    )
    logkin.ingest(tmp_path / "store", log)
    for source in (log, tmp_path / "store"):
        assert logkin.count(source, by="path", metrics="downloads", anonymize=True)["downloads"].to_list() == [2, 0]
        assert logkin.report(source)["downloads"]["downloads"].to_list() == [1, 1]


def test_the_downloads_of_a_real_paper(data):
    """Ten addresses got it with a browser's agent, each on one day."""
    where = "path = '/images/logstash_OSCON.pdf'"
    assert logkin.count(data / "elastic-examples/apache_logs", where=where, metrics="downloads").item() == 10


LISTENS = {
    "a stream": (asking(["/ep/index.m3u8", *(f"/ep/{n}.ts" for n in range(50))], agent=PLAYERS[0]), 1, None),
    "by the user's kind": (asking(["/stream/7"], agent=PLAYERS[4]), 1, None),
    "ranges from a script": (asking(["/get.php?f=7"] * 3, agent=PLAYERS[0], status=206), 0, None),
    "a flood": (asking(["/ep.mp3"] * 1000, agent=PLAYERS[5], gaps=(0, 0)), 0, "flood"),
    "episodes that are gone": (asking([f"/{n}.mp3" for n in range(50)], agent=PLAYERS[5], status=404), 0, None),
}


@pytest.mark.parametrize("name", LISTENS)
def test_what_a_player_does_counts(write, name):
    lines, *expected = LISTENS[name]
    rows = logkin.count(write(*lines), by="bot_reason", metrics="downloads", kind="download=/stream/*").rows()
    assert rows == [tuple(expected[::-1])]


def test_files_whose_masked_paths_are_alike_are_several_downloads(write, tmp_path):
    log = write(*asking([f"/files/{UUID(int=Random(n // 2).getrandbits(128))}.pdf" for n in range(6)]))
    logkin.ingest(tmp_path / "store", log, anonymize=True)
    assert logkin.count(tmp_path / "store", by="path", metrics="downloads")["downloads"].to_list() == [3]
