"""The scanner gives what the patterns give, and takes the usual lines of every format."""

import re
from random import Random

import pytest

import logkin
from logkin.kernels.field_ends import DEAD, START, UNSURE
from logkin.log_formats import patterns
from logkin.log_formats.builtin import BUILTIN, ENTRIES
from logkin.log_formats.nginx import UPSTREAM_LIST
from logkin.log_formats.wrappers import WRAPPERS
from logkin.parsing import reader, scanner
from logkin.parsing.automata import automaton
from logkin.parsing.schema import PARSED
from tests.logs import hit
from tests.parsing import fuzz

# What longer runs of the fuzzer have found, by seed and format.
FOUND = {
    "a newline within a wrapped JSON record": (248930351, "traefik_json"),
    "a quote before an address, with no list of addresses in the block": (895184355, "squid"),
    "half of a surrogate pair": (589520427, None),
    "a number that only one of Polars' JSON readers takes": (465336236, "caddy"),
    "Docker's record, damaged within the key `stream`": (996649465, None),
}


@pytest.mark.parametrize("name", BUILTIN)
@pytest.mark.many_cases
def test_mutated_lines_of_a_known_format_are_read_as_by_the_patterns(name):
    assert sum(fuzz.check(seed, name)[1] for seed in range(4)) > 0


@pytest.mark.parametrize("window", [700, 1 << 20])
@pytest.mark.slow
def test_mutated_lines_of_random_layouts_are_read_as_by_the_patterns(monkeypatch, window):
    monkeypatch.setattr(scanner, "WINDOW", window)
    lines, scanned = map(sum, zip(*(fuzz.check(window + seed) for seed in range(30)), strict=True))
    assert scanned > lines / 10


@pytest.mark.parametrize("name", FOUND)
@pytest.mark.many_cases
def test_what_the_fuzzer_found(name):
    assert fuzz.check(*FOUND[name])[0] > 0


@pytest.fixture
def without_patterns(monkeypatch):
    monkeypatch.setattr(reader, "parse", lambda lines, *_, **__: pytest.fail(f"the scanner declined {lines[0]}"))


@pytest.mark.parametrize("wrapper", [None, *fuzz.WRAPPED])
@pytest.mark.slow
def test_the_scanner_takes_every_formats_sample(write, without_patterns, wrapper):
    wrap = fuzz.WRAPPED.get(wrapper, bytes)
    logs = [write(wrap(entry["sample"]["line"].encode()) + b"\r\n") for entry in ENTRIES.values()]
    assert logkin.clean(logs, fields=list(PARSED), keep_copies=True)["url"].to_list() == ["/a"] * len(ENTRIES)


def test_the_scanner_takes_escapes_spaces_and_requests_that_are_not_http(write, without_patterns):
    log = write(hit(url='/\\"a\\\\'), hit(url="/a b"), hit().replace("GET / HTTP/1.1", "\\x16\\x03"), hit(size="-"))
    assert logkin.clean(log, fields="url,bytes").rows() == [('/"a\\', 100), ("/a b", 100), (None, 100), ("/", 0)]


def test_a_file_of_blank_lines_takes_no_row_for_each_at_once(write, monkeypatch):
    monkeypatch.setattr(reader, "LINES_AT_ONCE", 1000)
    sizes, scan = [], reader.scan
    monkeypatch.setattr(reader, "scan", lambda *arguments: sizes.append((found := scan(*arguments)).lines) or found)
    assert logkin.count(write(hit(), b"\n" * 50_000, hit()))["requests"].item() == 2
    assert max(sizes) < 3000


def test_short_lines_take_few_rounds(write, monkeypatch):
    rounds, scan = [], reader.scan
    monkeypatch.setattr(reader, "scan", lambda *arguments: rounds.append(1) or scan(*arguments))
    assert logkin.count(write(hit(), b"\n" * 400_000, hit()))["requests"].item() == 2
    assert len(rounds) <= 2


SHAPES = [UPSTREAM_LIST, patterns.TIME, patterns.NUMBER + "?", " ?[^ ]+", "[^ ]*?", "a|ab|abc", "(?:ab|a)(?:bc)?"]


@pytest.mark.parametrize("pattern", [*SHAPES, *(one.prefix for one in WRAPPERS if not one.fragment)])
def test_an_automaton_finds_the_match_that_python_prefers(pattern):
    shape, random = automaton(pattern), Random(1)
    pieces = [
        *"abc 1:,.-+|",
        ", ",
        " : ",
        "02/Mar/2026:",
        "123456789",
        "<14>",
        "1 a b c d e - ",
        "Mar  2 10:15:44 ",
        "web ",
    ]
    for _ in range(2000):
        text = "".join(random.choices(pieces, k=random.randrange(7)))
        state, found = START, 0 if shape.table[0] else None
        for place, byte in enumerate(text.encode(), 1):
            if (state := int(shape.table[256 * state + byte])) == DEAD:
                break
            assert state != UNSURE
            found = place if state >= shape.accepting else found
        assert found == ((match := re.match(pattern, text)) and match.end()), text


NAMES = [
    "row",
    "count",
    "index",
    "key",
    "value",
    "line",
    "verdict",
    "requests",
    "visitors",
    "over",
    "a+detail",
    "*",
    "^a.*$",
]


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.many_cases
def test_a_logs_own_field_may_have_any_name(write, tmp_path, name):
    record = (
        '{"time":"2026-03-02T10:00:00Z","remote_addr":"192.0.2.1","request":"GET / HTTP/1.1","status":200,"%s":"%s"}'
    )
    log = write(*(record % (name, value) for value in "3353"))
    name = f"log_{name}" if name[0] in "*^" else name
    assert logkin.count(log, by=name, metrics="errors").rows() == [("3", 0), ("5", 0)]
    assert logkin.count(log, by=name, metrics="errors,exits", limit=1).rows() == [("3", 0, 0)]
    assert logkin.clean(log, fields=[name], unique=True).rows() == [("3",), ("5",)]
    assert logkin.clean(log, fields=[name], sort=True)[:, 0].to_list() == [*"3335"]
    assert logkin.count(log, where=f"{name if name.isalpha() else f'`{name}`'} = '3'")["requests"].item() == 3
    assert logkin.report(log, panel=name)[f"by_{name}"][:, 0].sort().to_list() == ["3", "5"]
    for output in ("r.html", "r.xlsx"):
        logkin.report(log, panel=name, output=tmp_path / output)
    logkin.ingest(tmp_path / "store", log)
    assert logkin.count(tmp_path / "store", by=name, metrics="errors").rows() == [("3", 0), ("5", 0)]


def test_a_host_that_is_part_of_the_url_needs_no_other_column(write):
    log = write(ENTRIES["squid"]["sample"]["line"])
    assert logkin.count(log, by="host", metrics="requests").rows() == [("shop.example.com", 1)]
