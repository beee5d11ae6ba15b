"""`explain` on seeded traffic with known incidents: `python -m bench.incidents FIRST_SEED COUNT`.

Each seed draws a site: its size, its daily and weekly rhythm, its drift, and whether visits bring assets. A fortnight
of it is run once quiet, and once with an incident of each kind. An incident is found if a reported one covers half of
it and is at most three times as long. Its F1 compares the requests that `cause` selects, in the reported period, with
those that were put in, changed or taken out.
"""

import sys
from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl

import logkin
from bench.weblog import BOTS, SITE, SOURCES, addresses, browser, skewed

START = datetime(2026, 3, 2, tzinfo=UTC)
DAY = 24 * 60
PAGES = pl.Series(["/", "/pricing", "/search", "/login", *(f"/{a}/{n}" for n in range(150) for a in ("blog", "shop"))])
ASSETS = pl.Series(["/app.css", "/app.js", *(f"/img/{n}.jpg" for n in range(60))])
AGENTS = pl.Series(map(browser, range(60)))


def requests(rng, minutes, **columns):
    """At these fractional minutes. A column that is not given is as in an ordinary request for a page."""
    count = len(minutes)
    rows = pl.DataFrame(
        {
            "minute": minutes,
            "ip": addresses(rng, count),
            "method": pl.repeat("GET", count, eager=True),
            "url": PAGES.gather(skewed(rng, len(PAGES), count, 3)),
            "status": rng.choice([200, 304, 404, 500], count, p=[0.93, 0.045, 0.022, 0.003]),
            "bytes": rng.lognormal(9.5, 1, count).astype(np.int64),
            "referrer": pl.Series(SOURCES, dtype=pl.String).gather(skewed(rng, len(SOURCES), count, 4)),
            "user_agent": AGENTS.gather(skewed(rng, len(AGENTS), count, 2)),
            "duration_ms": rng.lognormal(4, 0.7, count),
            "is_injected": np.zeros(count, np.bool_),
        }
    )
    return rows.with_columns(pl.lit(value, rows.schema[name]).alias(name) for name, value in columns.items())


@dataclass
class Site:
    rng: np.random.Generator
    rate: np.ndarray  # requests, for each minute
    hits: pl.DataFrame

    @staticmethod
    def of(seed, days):
        rng, minutes = np.random.default_rng(seed), np.arange(days * DAY)
        daily = np.exp(rng.uniform(0.4, 1.3) * np.cos((minutes / DAY - rng.uniform(0.5, 0.8)) * 2 * np.pi))
        weekly = np.where(minutes // DAY % 7 >= 5, rng.uniform(0.4, 1.1), 1)
        drift = rng.lognormal(0, 0.06, days)[minutes // DAY] * rng.lognormal(0, 0.07, days * 24)[minutes // 60]
        rate = daily / daily.mean() * weekly * drift * rng.uniform(8, 30)
        pages, assets = (1, 0) if rng.random() < 0.3 else (2.5, rng.integers(1, 5))

        def arrivals(expected):
            return np.repeat(minutes, counts := rng.poisson(expected)) + rng.random(counts.sum())

        visits = requests(rng, arrivals(0.85 * rate / (pages + assets)))
        later = visits[np.repeat(np.arange(len(visits)), rng.geometric(1 / pages, len(visits)) - 1)]
        loads = visits[np.repeat(np.arange(len(visits)), rng.poisson(assets, len(visits)))]
        crawls = arrivals(np.full(len(minutes), 0.15 * rate.mean()))
        crawler = skewed(rng, 7, len(crawls), 2)

        def of_visit(some, wait, **columns):
            when = some["minute"].to_numpy() + rng.exponential(wait, len(some))
            return requests(rng, when, ip=some["ip"], user_agent=some["user_agent"], referrer=SITE + "/", **columns)

        parts = [
            visits,
            of_visit(later, 2),
            of_visit(loads, 0.02, url=ASSETS.gather(skewed(rng, len(ASSETS), len(loads), 3))),
            requests(
                rng,
                crawls,
                ip=addresses(rng, 7).gather(crawler),
                user_agent=pl.Series(BOTS).gather(crawler),
                referrer=None,
            ),
        ]
        return Site(rng, rate, pl.concat(parts).filter(pl.col("minute") < days * DAY))

    def extra(self, start, end, times, **columns):
        """`times` the usual requests, put in. A column may be a function of their number."""
        count = max(int(self.rate[start:end].sum() * self.rng.uniform(*times)), 200)
        columns = {name: value(count) if callable(value) else value for name, value in columns.items()}
        rows = requests(self.rng, self.rng.uniform(start, end, count), is_injected=True, **columns)
        self.hits = pl.concat([self.hits, rows])

    def alter(self, start, end, chosen, share, **columns):
        is_chosen = pl.col("minute").is_between(start, end) & chosen & pl.lit(self.rng.random(len(self.hits)) < share)
        changed = {name: pl.when(is_chosen).then(value).otherwise(name) for name, value in columns.items()}
        self.hits = self.hits.with_columns(**changed, is_injected=pl.col("is_injected") | is_chosen)

    def some(self, values):
        return lambda count: pl.Series(values).gather(self.rng.integers(0, len(values), count))

    def frame(self):
        time = pl.lit(START) + pl.duration(seconds=(pl.col("minute") * 60).cast(pl.Int64))
        return self.hits.select(pl.exclude("minute"), time=time)


url = pl.col("url")
GONE = 0  # the status of a request that an incident has taken out
# Each kind: its shortest and longest length in minutes, and what it does to a site.
KINDS = {
    "a flood from one address": (3, 40, lambda s, a, b: s.extra(a, b, (3, 20), ip="203.0.113.7", user_agent=AGENTS[0], referrer=None)),
    "a botnet": (10, 90, lambda s, a, b: s.extra(a, b, (2, 10), ip=s.some(addresses(s.rng, 300)), method="POST", url="/login", status=401, referrer=None)),
    "a bad deploy": (20, 120, lambda s, a, b: s.alter(a, b, url.str.starts_with("/shop/"), s.rng.uniform(0.6, 1), status=502)),
    "a slow route": (30, 180, lambda s, a, b: s.alter(a, b, url.str.starts_with("/blog/"), 1, duration_ms=pl.col("duration_ms") * s.rng.uniform(8, 30))),
    "a new crawler": (120, 900, lambda s, a, b: s.extra(a, b, (0.8, 3), ip=s.some(addresses(s.rng, 20)), user_agent="Mozilla/5.0 (compatible; NovelBot/1.0)", referrer=None)),
    "a hotlink": (60, 480, lambda s, a, b: s.extra(a, b, (0.2, 1), url="/img/poster.jpg", status=200, bytes=900_000, referrer="https://forum.example.net/t/1")),
    "a link from a big site": (60, 300, lambda s, a, b: s.extra(a, b, (1.5, 8), url="/blog/7", referrer="https://news.ycombinator.com/")),
    "an outage": (30, 180, lambda s, a, b: s.alter(a, b, pl.lit(True), 1, status=GONE)),
    "a scan": (2, 15, lambda s, a, b: s.extra(a, b, (1, 3), ip="203.0.113.8", url=s.some([f"/{n}.php" for n in range(999)]), status=404, referrer=None)),
}  # fmt: skip


def trial(seed, days=14, kinds=tuple(KINDS)):
    """The false incidents of the quiet site and of the other, and for each kind its F1, or None if it was missed."""
    site = Site.of(seed, days)
    quiet, periods = len(logkin.explain(site.frame().drop("is_injected"))), {}
    slot = days * DAY // len(kinds)
    for name, place in zip(kinds, site.rng.permutation(len(kinds)), strict=True):
        shortest, longest, inject = KINDS[name]
        length = min(int(site.rng.integers(shortest, longest)), slot // 3)
        start = int(place * slot + site.rng.integers(slot // 10, slot - length - slot // 10))
        inject(site, start, start + length)
        periods[name] = START + timedelta(minutes=start), START + timedelta(minutes=start + length)
    hits = site.frame()
    found = logkin.explain(hits.filter(pl.col("status") != GONE).drop("is_injected")).to_dicts()
    false = [
        one for one in found if not any(one["start"] < end and start < one["end"] for start, end in periods.values())
    ]
    return quiet, len(false), {name: score(hits, found, *period) for name, period in periods.items()}


def score(hits, found, start, end):
    def fits(one):
        shared, length = min(end, one["end"]) - max(start, one["start"]), end - start
        return shared * 2 >= length and one["end"] - one["start"] <= 3 * length + timedelta(minutes=2)

    if not (incident := next(filter(fits, found), None)):
        return None
    period = {"since": incident["start"], "until": incident["end"], "site": SITE}
    near = hits.filter(pl.col("time").is_between(incident["start"], incident["end"]))
    chosen = logkin.clean(near, fields="is_injected", where=incident["cause"], **period)["is_injected"] == "true"
    injected = hits.filter("is_injected", pl.col("time").is_between(start, end))
    return 2 * chosen.sum() / (len(chosen) + len(injected))


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    quiet, false, scores = [], [], defaultdict(list)
    for seed in range(first, first + count):
        in_quiet, in_other, found = trial(seed)
        quiet.append(in_quiet)
        false.append(in_other)
        for name, f1 in found.items():
            scores[name].append(f1)
    for name, all_f1 in {**scores, "all": [f1 for some in scores.values() for f1 in some]}.items():
        f1 = np.array([one for one in all_f1 if one is not None])
        print(
            f"{name:28}found {len(f1):3} of {len(all_f1):3}, mean F1 {f1.mean():.2f}, {sum(f1 >= 0.85)} at 0.85 or more"
        )
    print(
        f"False incidents in {count} quiet fortnights: {sum(quiet)}, at most {max(quiet)}. In the others: {sum(false)}"
    )
