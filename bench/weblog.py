"""A seeded generator of realistic access logs: `python -m bench.weblog OUT LINES`.

People arrive from a source, view a few pages and fetch their assets; bots make a quarter of the requests.
Addresses, URLs and agents follow heavy-tailed distributions, and one line in 2,000 is odd.
"""

import sys
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import polars as pl

START = int(datetime(2026, 3, 1, tzinfo=UTC).timestamp())
SITE = "https://www.example.com"
WORDS = """oak pine linen wool copper slate amber cedar clay glass lamp table chair shelf kettle basket
rug mirror vase bench guide care repair design winter summer garden kitchen studio review""".split()
PLATFORMS = [
    "Windows NT 10.0; Win64; x64",
    "Linux; Android 14; Pixel 8",
    "Macintosh; Intel Mac OS X 10_15_7",
    "Linux; Android 13; SM-S911B",
    "X11; Linux x86_64",
]
BOTS = [
    "Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)",
    "Mozilla/5.0 (compatible; bingbot/2.0; +http://www.bing.com/bingbot.htm)",
    "Mozilla/5.0 AppleWebKit/537.36 (KHTML, like Gecko; compatible; GPTBot/1.2; +https://openai.com/gptbot)",
    "Mozilla/5.0 (compatible; AhrefsBot/7.0; +http://ahrefs.com/robot/)",
    "Mozilla/5.0 AppleWebKit/537.36 (KHTML, like Gecko; compatible; ClaudeBot/1.0; +claudebot@anthropic.com)",
    "Mozilla/5.0+(compatible; UptimeRobot/2.0; http://www.uptimerobot.com/)",
    "Feedly/1.0 (+http://www.feedly.com/fetcher.html; 16 subscribers)",
    "Mozilla/5.0 zgrab/0.x",
    *(f"curl/8.{n}.0" for n in range(12)),
    *(f"python-requests/2.{n}.0" for n in range(20, 33)),
]
SOURCES = [
    None,
    "https://www.google.com/",
    "https://duckduckgo.com/",
    "https://www.bing.com/",
    "https://www.reddit.com/r/furniture/",
    "https://chatgpt.com/",
    "https://t.co/a1b2c3",
    *(f"https://{word}.example.org/links" for word in WORDS),
]
SPECIAL = ["/robots.txt", "/feed/", "/sitemap.xml", "/api/v1/status", "/.env", "/wp-login.php", "/.git/config"]
ODD_URLS = ['/search?q=\\"oak\\"', "/men\\xc3\\xbc/", "/files/price list.pdf", "/search?q=\\x22pine\\x22"]


def browser(n):
    platform, version = PLATFORMS[n % 5], 140 - n // 5 % 40
    if n % 7 == 1:
        return (
            f"Mozilla/5.0 (iPhone; CPU iPhone OS {18 - n % 4}_{n // 7} like Mac OS X) AppleWebKit/605.1.15 "
            f"(KHTML, like Gecko) Version/{18 - n % 4}.0 Mobile/15E148 Safari/604.1"
        )
    if n % 7 == 4:
        return f"Mozilla/5.0 ({platform}; rv:{version}.{n // 200}) Gecko/20100101 Firefox/{version}.0"
    mobile = "Mobile " if "Android" in platform else ""
    edge = f" Edg/{version}.0.0.0" if n % 15 == 5 else ""
    engine = "AppleWebKit/537.36 (KHTML, like Gecko)"
    return f"Mozilla/5.0 ({platform}) {engine} Chrome/{version}.0.{6000 + n}.0 {mobile}Safari/537.36{edge}"


def skewed(rng, choices, size, power):
    """Indexes below `choices`; the larger the power, the more the first ones dominate."""
    return (choices * rng.random(size) ** power).astype(np.int64)


def addresses(rng, size):
    parts = pl.DataFrame({name: rng.integers(1, 255, size) for name in "bcd"})
    parts = parts.with_columns(a=rng.choice([*range(11, 100), *range(200, 203)], size), v6=rng.random(size) < 0.08)
    v6 = pl.format("2001:db8:{}:{}::{}:{}", *"abcd")
    return parts.select(pl.when("v6").then(v6).otherwise(pl.format("{}.{}.{}.{}", *"abcd"))).to_series()


def paths(rng, size, layouts):
    words = pl.Series(WORDS)
    parts = pl.DataFrame({name: words.gather(rng.integers(0, len(WORDS), size)) for name in "ab"}).with_row_index("n")
    choices = [pl.when(pl.col("n") % len(layouts) == i).then(pl.format(one, *"abn")) for i, one in enumerate(layouts)]
    return parts.select(pl.coalesce(choices)).to_series()


def hits(lines, seed=1, days=30, first_day=0):
    """One row a request, in time order, with the fields as a server would log them."""
    rng = np.random.default_rng(seed)
    clients, page_count, asset_count = lines // 8 + 50, lines // 8 + 50, lines // 50 + 20
    pages = ["/blog/{}-and-{}-{}/", "/shop/{}/{}/{}", "/docs/{}/{}-{}.html", "/search?q={}+{}&page={}"]
    assets = ["/img/{}/{}-{}.webp", "/static/js/{}.{}.js?v={}", "/static/css/{}-{}.{}.css", "/img/{}/{}_{}.jpg"]
    front = pl.Series(["/", "/shop/", "/blog/", "/about", "/pricing", "/?utm_source=newsletter&utm_campaign=spring"])
    urls = pl.concat([front, paths(rng, page_count, pages), paths(rng, asset_count, assets), pl.Series(SPECIAL)])
    page_count += len(front)

    starts = rng.random(lines) < 0.16
    starts[0] = True
    visit, first = np.cumsum(starts) - 1, np.flatnonzero(starts)
    client = skewed(rng, clients, len(first), 1.3)
    is_bot = (rng.random(len(first)) < 0.25)[visit]
    client = np.where(is_bot, clients + client[visit] % (clients // 40 + 10), client[visit])
    agents = pl.Series([*map(browser, range(5000)), *BOTS])
    agent = np.where(
        is_bot,
        5000 + skewed(rng, len(BOTS), client.max() + 1, 3)[client],
        skewed(rng, 5000, client.max() + 1, 4)[client],
    )

    is_page = starts | (rng.random(lines) < np.where(is_bot, 0.85, 0.2))
    page = np.where(is_bot, skewed(rng, page_count, lines, 1.5), skewed(rng, page_count, lines, 7))
    other = np.where(is_bot, asset_count + skewed(rng, len(SPECIAL), lines, 2), skewed(rng, asset_count, lines, 6))
    url = np.where(is_page, page, page_count + other)
    last_page = np.roll(np.maximum.accumulate(np.where(is_page, np.arange(lines), 0)), 1)

    day = first_day + (days * rng.beta(1.1, 1, len(first))).astype(np.int64)
    began = START + day * 86400 + rng.normal(14 * 3600, 5 * 3600, len(first)).astype(np.int64) % 84000
    waited = np.cumsum(np.where(is_page, rng.exponential(45, lines), 0.3)).astype(np.int64)
    status = rng.choice([200, 304, 301, 404, 206, 500], lines, p=[0.86, 0.08, 0.025, 0.028, 0.004, 0.003])
    status[url >= len(urls) - 3] = 404
    frame = pl.DataFrame(
        {
            "ip": addresses(rng, client.max() + 1).gather(client),
            "time": began[visit] + waited - waited[first][visit],
            "method": pl.Series(["GET", "POST", "HEAD"]).gather(rng.choice(3, lines, p=[0.97, 0.02, 0.01])),
            "url": urls.gather(url),
            "status": status,
            "bytes": np.where(status == 304, 0, rng.lognormal(9.3, 1.2, len(urls)).astype(np.int64)[url]),
            "referrer": SITE + urls.gather(url[last_page]),
            "source": pl.Series(SOURCES).gather(skewed(rng, len(SOURCES), lines, 4)),
            "user_agent": agents.gather(agent),
            "duration_ms": rng.lognormal(np.where(is_page, 4.2, 1.5), 0.9).astype(np.int64),
            "is_bot": is_bot,
            "starts": starts,
            "odd": rng.integers(0, 2000 * len(ODD_URLS), lines),
        }
    )
    referrer = pl.when("is_bot").then(None).when("starts").then("source").otherwise("referrer")
    odd_url = pl.col("odd").replace_strict(dict(enumerate(ODD_URLS)), default=None).fill_null(pl.col("url"))
    frame = frame.with_columns(pl.from_epoch("time"), referrer=referrer.fill_null("-"), url=odd_url)
    return frame.drop("source", "is_bot", "starts", "odd").sort("time", maintain_order=True)


def local_time():
    return pl.col("time").dt.strftime("%d/%b/%Y:%H:%M:%S +0000")


def combined():
    fields = ["ip", local_time(), "method", "url", "status", "bytes", "referrer", "user_agent"]
    return pl.format('{} - - [{}] "{} {} HTTP/1.1" {} {} "{}" "{}"', *fields)


def write(frame, line, file):
    frame.select(line).write_csv(file, include_header=False, quote_style="never")


if __name__ == "__main__":
    target = Path(sys.argv[1])
    target.parent.mkdir(parents=True, exist_ok=True)
    write(hits(int(sys.argv[2])), combined(), target)
