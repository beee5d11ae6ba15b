"""Writes the log that docs/guide.md uses, and a robots.txt, into the current folder.

The log is made up. It has three weeks of March 2026 on one server with two sites, a shop and a blog: readers, sign-ups,
crawlers, a scanner, and one attack on the login page.
"""

from datetime import UTC, datetime, timedelta
from pathlib import Path
from random import Random

START = datetime(2026, 3, 2, tzinfo=UTC)
PAGES = {
    "shop.example": ["/", "/", "/", "/lamps/", "/lamps/", "/chairs/", "/pricing", "/about"],
    "blog.example": ["/", "/oiling-oak/", "/oiling-oak/", "/mending-a-chair/"],
}
SOURCES = ["https://www.google.com/"] * 5 + ["-"] * 3 + ["https://www.reddit.com/", "https://chatgpt.com/"]
WEBKIT = "AppleWebKit/537.36 (KHTML, like Gecko)"
BROWSERS = [
    f"Mozilla/5.0 (Windows NT 10.0; Win64; x64) {WEBKIT} Chrome/140.0.0.0 Safari/537.36",
    f"Mozilla/5.0 (Linux; Android 10; K) {WEBKIT} Chrome/140.0.0.0 Mobile Safari/537.36",
    "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0",
]
CRAWLERS = {
    "66.249.66.1": "Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)",
    "20.171.207.1": f"Mozilla/5.0 {WEBKIT}; compatible; GPTBot/1.2; +https://openai.com/gptbot",
    "216.73.216.1": f"Mozilla/5.0 {WEBKIT}; compatible; ClaudeBot/1.0; +claudebot@anthropic.com",
}
PROBES = ["/.env", "/.git/config", "/phpinfo.php", "/backup.sql", "/wp-config.php.bak"]

random = Random(1).random  # the only method whose results every Python version keeps
requests = []


def pick(choices):
    return choices[int(random() * len(choices))]


def log(time, host, address, agent, request, referrer="-", status=200):
    size = 900 * len(request) if status == 200 else 150
    line = f'{host}:443 {address} - - [{time:%d/%b/%Y:%H:%M:%S %z}] "{request} HTTP/1.1" {status} {size}'
    requests.append((time, f'{line} "{referrer}" "{agent}"\n'))


def visit(time):
    host, agent, referrer = pick(["shop.example", "shop.example", "blog.example"]), pick(BROWSERS), pick(SOURCES)
    address = f"2001:db8:{1 + int(random() * 60_000):x}::{1 + int(random() * 60_000):x}"
    for _ in range(pick([1, 1, 2, 3])):
        path = pick(PAGES[host])
        log(time, host, address, agent, f"GET {path}", referrer)
        referrer = f"https://{host}{path}"
        log(time, host, address, agent, "GET /style.css", referrer)
        time += timedelta(seconds=10 + int(random() * 80))
        if path == "/pricing" and random() < 0.3:
            log(time, host, address, agent, "POST /signup", referrer, 303)
        if path == "/about":
            log(time, host, address, agent, "GET /team", referrer, 404)


for day in range(21):
    midnight = START + timedelta(days=day)
    for _ in range(250 + 4 * day):
        visit(midnight + timedelta(seconds=int(42_500 * (random() + random()))))
    for _ in range(60):
        address, host = pick(list(CRAWLERS)), pick(list(PAGES))
        path = pick(PAGES[host] if "Google" in CRAWLERS[address] else [*PAGES[host], "/drafts/"])
        log(midnight + timedelta(seconds=int(86_400 * random())), host, address, CRAWLERS[address], f"GET {path}")

for second, path in enumerate(PROBES):
    time = START + timedelta(days=16, hours=3, seconds=second)
    log(time, "shop.example", "198.51.100.23", BROWSERS[2], f"GET {path}", status=404)
for second in range(1200):
    time = START + timedelta(days=17, hours=14, seconds=second)
    log(time, "shop.example", "203.0.113.7", BROWSERS[0], "POST /wp-login.php", status=401)

requests.sort(key=lambda request: request[0])
files = {"access.log": "".join(line for _, line in requests), "robots.txt": "User-agent: *\nDisallow: /drafts/\n"}
for name, text in files.items():
    if Path(name).exists():
        print(f"{name} exists, and was left as it is.")
    else:
        Path(name).write_text(text)
