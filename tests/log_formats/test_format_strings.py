import warnings
from collections import Counter
from datetime import UTC, datetime, timedelta, timezone

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import logkin
from logkin.log_formats.builtin import ENTRIES
from logkin.parsing.schema import PARSED
from tests.logs import START, hit


@pytest.mark.parametrize(
    "text",
    [
        "COMBINED",
        '%h %l %u %t "%r" %>s %b "%{Referer}i" "%{User-Agent}i"',
        r"%h %l %u %t \"%r\" %>s %b \"%{Referer}i\" \"%{User-agent}i\"",
        r'"%h %l %u %t \"%r\" %>s %O \"%{Referer}i\" \"%{User-Agent}i\""',
        r'LogFormat "%a %l %u %t \"%r\" %>s %B \"%!200,304{Referer}i\" \"%{User-Agent}i\"" combined',
        '%h %l %u [%{%d/%b/%Y:%T %z}t] "%m %U%q %H" %s %b "%{Referer}i" "%{User-Agent}i"',
        '$remote_addr - $remote_user [$time_local] "$request" $status $body_bytes_sent '
        '"$http_referer" "$http_user_agent"',
        """log_format  main  '$remote_addr - $remote_user [$time_local] "$request" '  # it's the usual
                      '$status $body_bytes_sent "$http_referer" '
                      '"$http_user_agent"';""",
        r"""log_format x escape=default "${remote_addr} - - [$time_local] \"$request_method $uri$is_args$args "
            "$server_protocol\" $status $bytes_sent \"$http_referer\" \"$http_user_agent\"";""",
    ],
)
def test_a_format_can_be_pasted_in_any_form(write, text):
    fields = "time,ip,method,url,status,bytes,user_agent"
    table = logkin.clean(write(hit(url="/a?b=1", agent="A b")), fields=fields, log_format=text, strict=True)
    assert table.rows() == [(START, "192.0.2.1", "GET", "/a?b=1", 200, 100, "A b")]


def test_a_json_layout_gives_its_other_fields_as_columns(write):
    text = """log_format j escape=json '{"t":$msec,"who":"$remote_addr","u":"$request_uri","s":$status,'
        '"c":"$upstream_cache_status","rt":$request_time}';"""
    log = write('{"t":1772445600.250,"who":"192.0.2.1","u":"/\\"a\\\\","s":200,"c":"HIT","rt":0.004}')
    table = logkin.clean(log, fields="time,url,upstream_cache_status,duration_ms", log_format=text)
    assert table.rows() == [(START + timedelta(milliseconds=250), '/"a\\', "HIT", 4.0)]


def test_a_field_called_like_a_column_keeps_both(write):
    log = write('{"time":"2026-03-02T10:00:00Z","uri":"/a.css","status":200,"kind":"mine"}')
    assert logkin.clean(log, fields="kind,log_kind").rows() == [("asset", "mine")]


@pytest.mark.parametrize(
    ("text", "message"),
    [("combind", "Did you mean 'combined'"), ("%h %r", "no time"), ("%t %j", "'%j'"), ("%t" + " " * 20000, "limit")],
)
def test_a_wrong_format_says_why(write, text, message):
    with pytest.raises(logkin.UsageError, match=message):
        logkin.count(write(hit()), log_format=text)


def test_a_format_that_does_not_fit_shows_where_it_stops(write):
    with pytest.raises(logkin.LogkinError, match=r"stops at character 44: it expects the final_status field"):
        logkin.count(write(hit()), log_format="%h %l %u %t %>s")


def nginx_escape(text):
    return "".join(chr(byte) if 32 <= byte < 127 and byte not in b'"\\' else f"\\x{byte:02X}" for byte in text.encode())


def apache_escape(text):
    return nginx_escape(text).replace("\\x22", '\\"').replace("\\x5C", "\\\\").replace("\\x0A", "\\n")


TEXT = st.text(st.sampled_from('ab/ "\\[]|,=ü日\n\t%x2'), min_size=1, max_size=12).map(lambda text: f"a{text}z")
TIMES = st.datetimes(
    datetime(1990, 1, 1),
    datetime(2090, 1, 1),
    timezones=st.integers(-47, 56).map(lambda n: timezone(timedelta(minutes=15 * n))),
).map(lambda time: time.replace(microsecond=0))


@given(
    st.data(),
    TIMES,
    st.ip_addresses().filter(lambda ip: ip.version == 4 or int(ip) >> 48),
    TEXT,
    TEXT,
    st.integers(100, 599),
    st.integers(0, 10**12),
    st.sampled_from([" ", "\t", "|", " | ", ";"]),
    st.booleans(),
)
@settings(max_examples=120)
@pytest.mark.slow
def test_a_random_hit_in_a_random_format_reads_back(write, data, time, ip, url, agent, status, size, gap, is_nginx):
    escape = nginx_escape if is_nginx else apache_escape
    local = f"[{time:%d/%b/%Y:%H:%M:%S %z}]"
    fields = [
        data.draw(
            st.sampled_from([("[$time_local]", "%t", local), ("$time_iso8601", "%{%FT%T%z}t", time.isoformat())])
        ),
        ("$remote_addr", "%a", ip.exploded),
        ('"$request"', '"%r"', f'"GET /{escape(url)} HTTP/1.1"'),
        ('ua="$http_user_agent"', 'ua="%{User-Agent}i"', f'ua="{escape(agent)}"'),
        ("$status", "%>s", str(status)),
        ("($body_bytes_sent)", "(%b)", f"({size})"),
        ("$request_time", "%D", "1.250" if is_nginx else "1250000"),
    ]
    nginx, apache, line = map(gap.join, zip(*data.draw(st.permutations(fields)), strict=True))
    columns = "time,ip,url,user_agent,status,bytes,duration_ms"
    table = logkin.clean(write(line), fields=columns, log_format=nginx if is_nginx else apache, strict=True)
    assert table.rows() == [(time.astimezone(UTC), str(ip), f"/{url}", agent, status, size, 1250.0)]


@st.composite
def mutated(draw, text):
    for _ in range(draw(st.integers(0, 3))):
        at = draw(st.integers(0, len(text)))
        text = text[:at] + draw(st.text('"\\ []-+/:,9x{}%$\t\0é', max_size=2)) + text[at + draw(st.integers(0, 3)) :]
    return text


@given(
    st.lists(
        st.sampled_from([entry["sample"]["line"] for entry in ENTRIES.values()]).flatmap(mutated),
        min_size=30,
        max_size=30,
    )
)
@settings(max_examples=20)
@pytest.mark.slow
def test_mutated_lines_are_each_kept_or_rejected(write, tmp_path, lines):
    with warnings.catch_warnings(action="ignore"):
        log = write(hit(), *lines)
        kept = logkin.clean(log, fields=list(PARSED), rejects=tmp_path / "rejects.parquet")
        assert logkin.report(log)["totals"]["requests"].item() == len(kept)
    assert len(kept) + len(pl.read_parquet(tmp_path / "rejects.parquet")) == 1 + len(lines)


@pytest.mark.slow
def test_a_mutated_format_accounts_for_every_line_or_is_refused(write, tmp_path):
    outcomes, rejects = Counter(), tmp_path / "rejects.parquet"
    entries = [entry for entry in ENTRIES.values() if {"nginx", "apache"} & {*entry}][2:8]

    @given(st.sampled_from(entries), st.data())
    @settings(max_examples=150)
    def check(entry, data):
        whole = entry.get("nginx") or entry["apache"]
        text, log = data.draw(mutated(whole)), write(entry["sample"]["line"], hit() + ' "-"')
        try:
            with warnings.catch_warnings(action="ignore"):
                kept = logkin.clean(log, fields=list(PARSED), log_format=text, rejects=rejects)
        except logkin.LogkinError as error:
            assert text != whole and "--log-format" in str(error)
            outcomes["refused"] += 1
        else:
            assert len(kept) >= 1 and len(kept) + len(pl.read_parquet(rejects)) == 2
            outcomes["read"] += text != whole

    check()
    assert min(outcomes["read"], outcomes["refused"]) >= 5
