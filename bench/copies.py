"""How often the rule for copies errs on real logs: `python -m bench.copies [TRIALS]`. It needs ../shared/data."""

import logging
import sys
import tempfile
import warnings
from collections import Counter
from datetime import timedelta
from pathlib import Path
from random import Random

import logkin

DATA = Path(__file__).parents[2] / "shared" / "data"
FIELDS = "time,ip,method,url,status,bytes,user_agent"
LOGS = (
    "apache-2025/apache_access.log",
    "fens/access.log.10",
    "elastic-examples/apache_logs",
    "discuz/access_2013_05_30.excerpt.log",
    "nginx-2024-rotated",
)


def real_logs(data=DATA):
    """The requests of each log, with their times."""
    return [logkin.clean(data / name, fields=FIELDS, tz="UTC").rows() for name in LOGS]


def piece(rows, random, least, most):
    length = min(round(least * (most / least) ** random.random()), len(rows))
    start = random.randrange(len(rows) - length + 1)
    return rows[start : start + length]


def dealt(rows, random):
    """To two servers: in turn, at random, or one in ten. Half of the trials have health checks, and a night of them."""
    some, way = piece(rows, random, 20, 2000), random.randrange(3)
    sides = [(n % 2, random.random() < 0.5, random.random() < 0.1)[way] for n in range(len(some))]
    logs = [[row for row, side in zip(some, sides, strict=True) if side == one] for one in (0, 1)]
    if random.random() < 0.5 and all(logs):
        agent = random.choice(["ELB-HealthChecker/2.0", "curl/8.5.0", None])
        start, step = some[0][0], max((some[-1][0] - some[0][0]) // 50, timedelta(seconds=5))
        step = timedelta(seconds=int(step.total_seconds()))
        checks = [(start + n * step, f"10.0.0.{n % 2 + 1}", "GET", "/", 200, 0, agent) for n in range(-100, 150)]
        logs = [sorted([*log, *checks], key=lambda row: row[0]) for log in logs]
    return logs, sum(map(len, logs))


def rotated(rows, random):
    some = piece(rows, random, 20, 2000)
    cut = random.randrange(1, len(some))
    return [some[:cut], some[cut:]], len(some)


def overlapping(rows, random):
    """Two windows that share 1 to 100 lines."""
    some = piece(rows, random, 200, 2000)
    shared = min(round(100 ** random.random()), len(some) // 2)
    start = random.randrange(1, len(some) - shared)
    return [some[: start + shared], some[start:]], len(some)


def searched(rows, random):
    """A log, and its lines with some address, status or URL."""
    some = piece(rows, random, 200, 2000)
    field, chosen = random.choice([1, 3, 4]), random.choice(some)
    return [some, [row for row in some if row[field] == chosen[field]]], len(some)


def line(row):
    time, ip, method, url, status, size, agent = row
    request, agent = (
        text.encode("unicode_escape").decode().replace('"', '\\"')
        for text in (f"{method} {url} HTTP/1.1", agent or "-")
    )
    return f'{ip} - - [{time:%d/%b/%Y:%H:%M:%S} +0000] "{request}" {status} {size or 0} "-" "{agent}"\n'


def errors(trial, logs, count, seed=0):
    """For each trial, how many requests too many were counted."""
    random = Random(seed)
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, name) for name in (("a.log.1", "a.log") if trial.__name__ == "rotated" else ("a", "b"))]
        for _ in range(count):
            texts, right = trial(random.choice(logs), random)
            for path, rows in zip(paths, texts, strict=True):
                path.write_text("".join(map(line, rows)))
            yield logkin.count(paths, metrics="requests").item() - right


def main():
    logging.disable()
    warnings.simplefilter("ignore")
    logs, count = real_logs(), int(sys.argv[1]) if sys.argv[1:] else 1500
    for trial, times in ((dealt, 4), (rotated, 1), (overlapping, 1), (searched, 1)):
        found = Counter(errors(trial, logs, times * count))
        for word, sign in (("lost", -1), ("doubled", 1)):
            wrong = {size: number for size, number in found.items() if sign * size > 0}
            requests = sum(abs(size) * number for size, number in wrong.items())
            print(f"{trial.__name__}: {sum(wrong.values())} of {times * count} trials {word} {requests} requests")


if __name__ == "__main__":
    main()
