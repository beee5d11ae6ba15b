"""Holds the scanner to the patterns, on random layouts and mutated lines.

`python -m tests.parsing.fuzz SECONDS` tries new seeds for that long. A seed that fails belongs in test_scanner.py.
"""

import json
import random
import sys
import time
from random import Random

import polars as pl

from logkin import UsageError
from logkin.base.text import decode_lines
from logkin.columns.request import host_of
from logkin.kernels.declare import Kernel
from logkin.log_formats.builtin import BUILTIN, ENTRIES
from logkin.log_formats.format import OWN
from logkin.log_formats.wrappers import WRAPPERS
from logkin.parsing import reader
from logkin.parsing.parse import Dialect, ParseOptions, parse
from logkin.parsing.schema import PARSED
from logkin.parsing.tasks import Block, LogLines
from tests.kernels import guards

LITTER = [
    *(bytes([byte]) for byte in b'"\\ []-+/:,.09x{}%|=?#TZe\t\r\0\x1b\xff\xc3'),
    *(text.encode() for text in ["é", '\\"', "\\\\", "\\x22", "\\u0041", "\\ud800", "\\n", ", ", " : ", "  ", "null"]),
    *(b"\x1b[0m", b"HTTP/1.1", b"0" * 20, b"x" * 40, b"24", b"60", b'"-"', b"\xef\xbb\xbf", b'":', b"[[", b"{}"),
]
TIMES = {
    "[$time_local]": ["[02/Mar/2026:10:00:07 +0100]", "[29/Mar/2026:02:30:59 -0930]", "[1/Jan/1970:00:30:00 +0100]"],
    "$time_iso8601": ["2026-03-29T02:30:00", "2026-10-25T02:59:59.1234567+02:00", "2199-12-31T23:59:59,5Z"],
    "$msec": ["1772445600.250", "1772445600"],
}
VALUES = {
    "$remote_addr": ["192.0.2.1", "10.0.0.2", "2001:DB8::1", "[::1]:80", "a.test", "-"],
    "$http_x_forwarded_for": ["-", "198.51.100.7", "198.51.100.7,10.0.0.1"],
    "$remote_user": ["-", "ana", '""'],
    "$host": ["A.test:80", "-"],
    "$request": ["GET /a?b HTTP/1.1", "OPTIONS * HTTP/2", "-", "GET - HTTP/1.0", "GET /a b HTTP/1.1", "GET  /a", ""],
    "$request_method": ["GET", "POST"],
    "$request_uri": ["/a?b=1", "http://a.test/b", "/\\x22"],
    "$uri": ["/a", "-"],
    "$args": ["-", "a=1"],
    "$status": ["200", "404", "-", "000", "1000"],
    "$body_bytes_sent": ["0", "007", "12345678", "123456789", "-", ""],
    "$bytes_sent": ["5", "-", "+12"],
    "$http_referer": ["-", "https://a.test/b/c", "a.test", "https:\\/\\/a.test\\/b", "//a.test/x/y/z"],
    "$http_user_agent": ["curl/8", 'a\\"b\\\\', "Mozilla/5.0 (X11; Linux x86_64; rv:126.0) Gecko/20100101", "é"],
    "$request_time": ["0.125", "-", "12"],
    "$upstream_addr": ["10.0.0.1:80", "10.0.0.1:80, 10.0.0.2:80 : -", "-"],
    "$own": ["HIT", "", "-"],
}
GAPS = [" ", " ", " ", "\t", "|", " | ", ";", ":", "/", "", " a_long_label=", "│", ","]
FRAMES = ["{}", "{}", '"{}"', '"{}"', "[{}]", "({})"]
JSON_VALUES = [None, True, 1.5, 1e30, -3, 200, 10**19, "", "-", "é\n", [], {}, ["a", "b"], {"a": [1, {"status": 5}]}]
WRAPPED = {
    "docker": lambda line: (
        b'{"log":%s,"stream":"stdout","time":"x"}' % json.dumps(f"{line.decode(errors='replace')}\n").encode()
    ),
    "cri": lambda line: b"2026-03-02T10:00:00.1Z stdout F " + line,
    "timestamps": lambda line: b"2026-03-02T10:00:00.123456789Z " + line,
    "compose": lambda line: b"web-1  | " + line,
    "syslog": lambda line: b"<14>Mar  2 10:15:44 web nginx[12]: " + line,
    "journal": lambda line: b"1772445600.000001 web nginx[12]: " + line,
}


def mutate(random, line):
    for _ in range(random.choice([0, 0, 1, 1, 2, 3])):
        at = random.randint(0, len(line))
        line = line[:at] + random.choice([b"", *LITTER]) + line[at + random.choice([0, 0, 1, 1, 2, 9]) :]
    return line


def random_layout(random):
    """A format string, and the function that writes a line of it."""
    choices = dict([random.choice([*TIMES.items()]), *random.sample([*VALUES.items()], random.randint(1, 9))])
    names = random.sample([*choices], len(choices))
    template = "".join(random.choice(GAPS) + random.choice(FRAMES) for _ in names).lstrip()
    text = template.format(*(name if name[0] == "[" else f"${{{name[1:]}}}" for name in names))
    escape = random.choice(["default", "json", "none"])
    directive = f"log_format x escape={escape} '{text}';"
    return directive, lambda: template.format(*(random.choice(choices[name]) for name in names))


def random_record(random, format, sample):
    """A JSON sample with other keys, values, order and spacing."""
    record = json.loads(sample)
    for field in random.sample(format.fields, random.choice([0, 0, 1, 2, 5])):
        inside = record
        for key in field.inside:
            inside = inside[key] if isinstance(inside.get(key), dict) else {}
        known = random.choice([*TIMES.values(), *VALUES.values()])
        inside[field.name] = random.choice([random.choice(JSON_VALUES), random.choice(known).strip("[]")])
    if random.random() < 0.1:
        record[random.choice(["other", "x" * 300, 'a"b'])] = random.choice(JSON_VALUES)
    record = dict(random.sample([*record.items()], len(record)))
    separators = random.choice([(",", ":"), (",", ":"), (", ", ": "), (" , ", " : ")])
    return json.dumps(record, separators=separators, ensure_ascii=random.random() < 0.5)


def random_log(random, name):
    """The options, the reading and the text of a log in a built-in format or, without a name, in a random one."""
    log_tz = random.choice([None, "Europe/Paris", "+05:30"])
    if name:
        parsing, format, sample = ParseOptions(log_tz=log_tz), BUILTIN[name], ENTRIES[name]["sample"]["line"]
        write = (lambda: random_record(random, format, sample)) if format.json_signs else lambda: sample
    else:
        directive, write = random_layout(random)
        parsing = ParseOptions(directive, log_tz)
        format = parsing.formats[0]
    wrappers = tuple(one for one in WRAPPERS if one.name in WRAPPED and random.random() < 0.07)
    lines = [mutate(random, write().encode()) for _ in range(random.choice([1, 40, 300]))]
    for wrapper in reversed(wrappers):
        lines = [WRAPPED[wrapper.name](line) for line in lines]
        lines = [mutate(random, line) if random.random() < 3 / len(lines) else line for line in lines]
    text = b"".join(line + random.choice([b"\n"] * 9 + [b"\r\n"]) for line in lines)
    return parsing, Dialect(format, wrappers, parsing=parsing), text


def check(seed, name=None):
    """Compare the two ways of reading one random log. Returns how many lines it has, and how many the scanner read."""
    random = Random(seed)
    try:
        parsing, dialect, text = random_log(random, name)
    except UsageError:
        return 0, 0
    own = [OWN + one for one in (*dialect.format.extras, "other")]
    columns = [one for one in (*PARSED, *own) if one == "time" or random.random() < 0.7]
    has_all_fields, has_whole_referrers = random.random() < 0.2, random.random() < 0.7
    lines = decode_lines(text)
    expected = parse(lines, dialect, parsing, columns, unasked=reader.MAX_UNASKED if has_all_fields else 0)

    left = []
    reader.parse = lambda some, *others, **options: left.append(len(some)) or parse(some, *others, **options)
    try:
        request = reader.Request((reader.LINE, *columns), True, has_all_fields, has_whole_referrers)
        hits, account = reader.read_block(request, Block(dialect, (LogLines(0, text, 0),)))
    finally:
        reader.parse = parse

    def comparable(frame):
        if "referrer" in frame and not has_whole_referrers:
            frame = frame.with_columns(referrer=host_of(frame["referrer"]))
        return [{key: value for key, value in row.items() if value is not None} for row in frame.to_dicts()]

    rows = expected.hits.drop("_offset").with_columns(pl.col("_row") + 1).rename({"_row": reader.LINE})
    for found, wanted in zip(comparable(hits.frame()), comparable(rows), strict=False):
        assert found == wanted, (
            seed,
            name,
            parsing,
            lines[min(found[reader.LINE], wanted[reader.LINE]) - 1],
            found,
            wanted,
        )
    assert (len(hits), account.kept, account.read) == (len(rows), len(rows), len(lines)), (seed, name)
    assert account.rejects.select(pl.col("line") - 1, "reason").rows() == expected.rejects.rows(), (seed, name)
    assert account.without_zone == expected.hits["_offset"].null_count(), (seed, name)
    return len(lines), len(lines) - sum(left)


if __name__ == "__main__":
    if guards.ARE_POSSIBLE:
        Kernel.__call__ = guards.guarded_call
    deadline, logs, lines, scanned = time.monotonic() + float(sys.argv[1]), 0, 0, 0
    while time.monotonic() < deadline:
        seed, name = random.randrange(10**9), random.choice([*BUILTIN, *[None] * len(BUILTIN)])
        print(f"\rcheck({seed}, {name!r})".ljust(48), end="", flush=True)  # a crash leaves this behind
        all_lines, scanned_lines = check(seed, name)
        logs, lines, scanned = logs + 1, lines + all_lines, scanned + scanned_lines
    print(f"\n{logs:,} logs of {lines:,} lines were read alike. The scanner accepted {scanned:,} lines.")
