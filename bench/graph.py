"""A seeded generator of power-law friend lists: `python -m bench.graph OUT PEOPLE`."""

import sys

import numpy as np
import polars as pl

LINKS_PER_PERSON = 13.2  # as in the LiveJournal sample of Stanford's CS246


def links(people, seed=1, tail=2.6, most=200):
    """Two-way friendships. Degrees follow a power law up to `most`, and most friends are in one community."""
    rng = np.random.default_rng(seed)
    weights = np.minimum(5 * (1 + rng.pareto(tail - 1, people)), most)
    ends = np.cumsum(weights) / weights.sum()
    count = int(people * LINKS_PER_PERSON / 2)
    place = rng.random(count)
    near = (place + rng.normal(0, 150 / people, count)) % 1
    a, b = (
        np.searchsorted(ends, place),
        np.searchsorted(ends, np.where(rng.random(count) < 0.8, near, rng.random(count))),
    )
    number = rng.permutation(people)
    both = pl.DataFrame({"user": number[np.concatenate([a, b])], "friend": number[np.concatenate([b, a])]})
    return both.filter(pl.col("user") != pl.col("friend")).unique(maintain_order=True)


def write(frame, path, prefix=""):
    names = {name: prefix + pl.col(name).cast(pl.String) for name in frame.columns}
    named = frame.sort("user", maintain_order=True).select(**names)
    lists = named.group_by("user", maintain_order=True).agg(pl.col("friend").str.join(","))
    lists.write_csv(path, separator="\t", include_header=False)


def write_half(path, count, people, seed=1):
    """About `count` friendships between anyone, each once and with the smaller number first, as SNAP lists them."""
    rng = np.random.default_rng(seed)
    number = rng.permutation(people).astype(np.uint32)
    with open(path, "wb") as file:
        for _ in range(10):
            a, b = (number[(people * rng.random(count // 10) ** 1.5).astype(np.int64)] for _ in range(2))
            ends = pl.DataFrame({"user": np.minimum(a, b), "friend": np.maximum(a, b)})
            ends.sort("user").write_csv(file, separator="\t", include_header=False)


if __name__ == "__main__":
    write(links(int(sys.argv[2])), sys.argv[1])
