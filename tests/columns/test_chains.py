"""Long chains of OR and AND are rearranged. They must choose what their terms choose one by one."""

import operator
from functools import reduce
from random import Random

import polars as pl
import pytest

import logkin
from tests.logs import hit

URLS = ["/a", "/a_b", "/a.b", "/axb", "/o'k", "/b/a", "/é", "/a%20b", "/[x]"]
TERMS = [
    *(f"path {sign} '{url.replace(chr(39), chr(39) * 2)}'" for url in URLS for sign in ("=", "<>")),
    *(f"status {sign} {status}" for status in (200, 404, 404.0) for sign in ("=", "<>")),
    *(
        f"path {sign} '{like}'"
        for like in ("/a_b", "%a", "/a%b", "/a.%", "%[x]%", "/_")
        for sign in ("LIKE", "NOT LIKE")
    ),
    *(f"referrer {test}" for test in ("= 'https://a.test/'", "<> 'x'", "LIKE '%'", "NOT LIKE 'x%'")),
    "ip = '192.0.2.0/31'",
    "kind = 'api'",
    "(path) = '/a'",
    "(method) = 'GET'",
    "(status = 404 AND path = '/a')",
    "status BETWEEN 300 AND 399",
]


def test_a_long_chain_chooses_what_its_terms_do(write):
    log = write(
        *(
            hit(ip=f"192.0.2.{number % 4}", url=url, status=status, referrer=referrer)
            for number, url in enumerate(URLS)
            for status, referrer in [(200, "-"), (404, "https://a.test/"), (301, "-")]
        )
    )
    one_by_one = {term: logkin.sql(f"SELECT {term} AS verdict FROM hits", log).to_series() for term in TERMS}
    rows, random = logkin.clean(log), Random(1)
    alike = [[term for term in TERMS if sign in term] for sign in ("path LIKE", "path NOT LIKE", " = ", " <> ", ") = ")]
    for number in range(30):
        word, join = [("OR", operator.or_), ("AND", operator.and_)][number % 2]
        terms = random.choices([*random.sample(alike[number % 5], 2), *random.sample(TERMS, number // 10)], k=20)
        chain, verdicts = f" {word} ".join(terms), reduce(join, (one_by_one[term] for term in terms))
        assert logkin.sql(f"SELECT {chain} AS verdict FROM hits", log).to_series().equals(verdicts), chain
        assert logkin.clean(log, where=f"NOT ({chain})").equals(rows.filter(~verdicts.cast(pl.Boolean))), chain


def test_thousands_of_ors_work_and_more_are_refused(write):
    log, terms = write(hit(url="/4999"), hit(url="/x")), [f"path = '/{number}'" for number in range(5002)]
    assert logkin.count(log, where=" OR ".join(terms[:5000]))["requests"].item() == 1
    with pytest.raises(logkin.UsageError, match=r"over 5,000 ORs.* IN"):
        logkin.count(log, where=" OR ".join(terms))
    with pytest.raises(logkin.UsageError, match="steps deep"):
        logkin.count(log, where="status > " + " + ".join(["1"] * 1500))
    with pytest.raises(logkin.UsageError, match="Did you mean 'probe'"):
        logkin.count(log, where=" OR ".join([*terms[:20], "kind = 'probes'"]))
