"""Clients of each sort, by construction. Each function gives the lines of one."""

from itertools import count
from random import Random

from tests.logs import hit

SITE = "https://www.example.com"
GOOGLE = "https://www.google.com/"
ADDRESS = "203.0.113.9"
PROBES = ["/.env", "/.git/config", "/wp-config.php.bak", "/backup.sql", "/phpinfo.php", "/.aws/credentials"]


def chrome(version, system="Windows NT 10.0; Win64; x64"):
    version = version if isinstance(version, str) else f"{version}.0.0.0"
    return f"Mozilla/5.0 ({system}) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/{version} Safari/537.36"


CHROME = chrome(140)
EXPLORER = "Mozilla/4.0 (compatible; MSIE 8.0; Windows NT 5.1; Trident/4.0)"


def uneven(least, most, start=0):
    """Endless seconds with gaps between these."""
    random, at = Random(start), start
    while True:
        yield at
        at += random.randint(least, most)


def reader(ip=ADDRESS, agent=CHROME, pages=("/", "/about"), *, assets=True, referrer=GOOGLE, at=0):
    """Comes by a link, and follows links."""
    for page, time in zip(pages, uneven(10, 90, at), strict=False):
        yield hit(ip, page, time, 200, 9000, referrer, agent)
        referrer = SITE + page
        for asset in ("/app.css", "/app.js") if assets else ():
            yield hit(ip, asset, time + 1, referrer=referrer, agent=agent)


def readers(*, assets=True, at=0):
    """Ten, from 198.51.100.0/24."""
    return [line for n in range(1, 11) for line in reader(f"198.51.100.{n}", assets=assets, at=at + 100 * n)]


def asking(urls, ip=ADDRESS, agent=CHROME, *, gaps=(1, 3), at=0, **fields):
    return [hit(ip, url, time, agent=agent, **fields) for url, time in zip(urls, uneven(*gaps, at), strict=False)]


def numbered(layout, number):
    return [layout.format(n) for n in range(number)]


def scanner(ip=ADDRESS, agent=CHROME, **fields):
    return asking(["/about"], ip, agent, **fields) + asking(PROBES, ip, agent, status=404, **fields)


def swarm(agent, size=12, network="203.0.113"):
    return [hit(f"{network}.{n}", f"/post/{n}", at, agent=agent) for n, at in zip(range(1, size + 1), count(0, 300))]


BOTS = {
    "probes": ("scanner", scanner()),
    "a run of 404s": ("scanner", asking(["/"]) + asking(numbered("/backup{}/", 12), status=404)),
    "guessed scripts": ("scanner", asking(["/shell.php", "/wso.php", "/alfa.php", "/1.php", "/up.php"], status=404)),
    "asking by address": ("scanner", asking(["/"], referrer="https://192.0.2.80/")),
    "logins": ("password guessing", asking(["/wp-login.php"] * 30, method="POST", referrer=SITE + "/wp-login.php")),
    "xmlrpc": ("password guessing", asking(["//xmlrpc.php"] * 30, method="POST")),
    "one page": ("flood", asking(numbered("/?r={}", 300), gaps=(0, 1))),
    "a monitor": ("clockwork", asking(["/"] * 20, gaps=(299, 301))),
    "robots.txt": ("robots.txt", asking(["/robots.txt", "/", "/about"])),
    "a slow scraper": ("scraper", asking(numbered("/?p={}", 35), gaps=(20, 200))),
    "a scraper from Google": ("scraper", asking(numbered("/post/{}", 35), gaps=(5, 9), referrer=GOOGLE)),
    "one image": ("flood", asking(["/big.jpg"] * 900, gaps=(0, 0))),
    "probes with a forged referrer": ("scanner", asking(numbered("/{}/.env", 25), status=404, referrer=SITE + "/")),
    "a scraper that sends referrers": ("scraper", asking(numbered("/post/{}", 60), referrer=SITE + "/")),
    "spam by name": ("referrer spam", asking(["/"], referrer="http://best-seo-offer.test/")),
    "spam by number": ("referrer spam", [hit(ADDRESS, at=n * n, referrer=f"http://a{n}.test/") for n in range(5)]),
    "a new agent each time": ("changing agent", [hit(ADDRESS, f"/{n}", n, agent=chrome(133 + n)) for n in range(8)]),
    "a new agent for each 404": (
        "scanner",
        [hit(ADDRESS, f"/old{n}/", n, 404, agent=chrome(133 + n)) for n in range(10)],
    ),
    "a malformed swarm": ("malformed agent", swarm(chrome("140.0.0"))),
    "an outdated swarm": ("outdated agent", swarm(chrome(78))),
    "the front page alone": ("no assets", asking(["/"])),
    "a large swarm, a year behind": ("no assets", swarm(chrome(128), 25)),
    "one page from a cloud": ("cloud", asking(["/post"], "52.95.110.1")),
    "a prefetch": ("prefetch", asking(["/post"], "193.186.4.9", referrer=GOOGLE)),
}
PEOPLE = {
    "cached assets": [*reader(pages=numbered("/post/{}", 30), assets=False)],
    "a page that is often looked at": asking(["/"] * 20, gaps=(100, 500)),
    "a page that reloads for twenty minutes": asking(["/"] * 20, gaps=(60, 60)),
    "a bookmark, and cached assets": asking(["/"] * 8, gaps=(600, 3000)),
    "many who return": swarm(CHROME, 40),
    "an office": [line for n in range(12) for line in reader(agent=chrome(129 + n), assets=n % 2, at=n)],
    "an old browser that loads assets": [*reader(agent=EXPLORER)],
    "one old browser with cached assets": [*reader(agent=EXPLORER, assets=False)],
    "an editor": [
        *reader(assets=False),
        *asking(["/wp-login.php"], method="POST", status=302, referrer=SITE + "/wp-login.php"),
        *asking(["/wp-admin/admin-ajax.php"] * 400, gaps=(15, 15), method="POST", referrer=SITE + "/wp-admin/"),
        *asking(numbered("/wp-admin/post.php?post={}", 200), gaps=(0, 1), referrer=SITE + "/wp-admin/"),
    ],
    "broken links": [*reader(assets=False), *asking(numbered("/gone{}.php", 15), status=404, referrer=SITE + "/")],
    "old bookmarks": [*reader(assets=False), *asking(["/old.php", "/older.php"], status=404)],
    "many old bookmarks": [*reader(), *asking(numbered("/old{}.php", 9), status=404, gaps=(10, 40))],
    "an office with cached assets": [hit(ADDRESS, "/news", n * 2000, agent=chrome(136 + n)) for n in range(6)],
    "links in a company's wiki": asking(numbered("/doc{}", 6), gaps=(60, 900), referrer="https://wiki.a.test/"),
    "a link on an intranet": asking(["/"], referrer="http://192.168.1.10:8080/"),
    "sites with unlucky names": [
        hit(f"203.0.113.{n}", referrer=f"https://{name}/", agent=CHROME)
        for n, name in enumerate(["seoul.go.kr", "museo.it", "specialist.com", "free-software.org"], 1)
    ],
    "old browsers that follow links": [
        line for n in range(1, 6) for line in reader(f"203.0.113.{n}", chrome(96), assets=False)
    ],
    "an old browser behind a proxy": [*reader("10.1.1.5", EXPLORER, numbered("/post/{}", 20), assets=False)],
    "many queries of one path": asking(numbered("/gone?r={}", 9)),
    "images without a referrer": [*reader(assets=False), *asking(PROBES, status=404)],
    "curiosity": [*reader(), *asking(["/robots.txt", "/.env"], status=404)],
    "another site's images": [*reader(assets=False), *asking(PROBES, status=404, referrer="https://evil.test/")],
    "a film in pieces": [*reader(assets=False), *asking(["/film.mp4"] * 400, gaps=(0, 1), status=206)],
    "a page that polls": [*reader(assets=False), *asking(["/api/news"] * 400, gaps=(0, 1), referrer=SITE + "/")],
}
