"""The logs of servers that have their own readers, and the same health checks."""

from random import Random

from tests.logs import FIREFOX, IPHONE, hit

CHECKS = {
    "named": {"url": "/", "agent": "ELB-HealthChecker/2.0"},
    "by path": {"url": "/healthz"},
    "a script": {"url": "/", "agent": "curl/8.5.0"},
    "without an agent": {"url": "/", "agent": "-", "method": "OPTIONS"},
    "like a browser": {"url": "/index.html"},
}


def readers(count, seed=0, start=0):
    """A line every other second or so. Some are out of order, and some are identical."""
    random, lines = Random(seed), []
    while len(lines) < count:
        line = hit(
            ip=f"198.51.{random.randrange(30)}.{random.randrange(1, 9)}",
            url=f"/{seed}/post/{random.randrange(10**6)}",
            at=start + 2 * len(lines) - random.choice([0, 0, 0, 7]),
            size=random.randrange(10_000, 99_999),
            agent=random.choice([FIREFOX, IPHONE]),
        )
        lines += [line] * random.choice([1] * 19 + [2])
    return lines[:count]


def checks(count, start=0, kind="named"):
    """From three load balancers in turn."""
    return [hit(ip=f"10.0.{number % 3}.9", at=start + 2 * number, **CHECKS[kind]) for number in range(count)]


def with_checks(lines, start=0):
    """A health check among every four lines."""
    every = checks(len(lines), start)[::4]
    fours = (lines[start : start + 4] for start in range(0, len(lines), 4))
    return [line for four, check in zip(fours, every, strict=True) for line in (*four[:2], check, *four[2:])]


def text(lines, end="\n"):
    return "".join(line + end for line in lines).encode()
