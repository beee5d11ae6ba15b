"""Queries and conditions mean what they say. DuckDB and `ipaddress` give the expected rows."""

from ipaddress import ip_address, ip_network

import duckdb
import pytest

import logkin
from logkin.columns import COLUMNS
from tests.logs import TIMED, hit, run, traffic


@pytest.fixture
def log(write):
    return write(*traffic(800))


@pytest.fixture
def duck(log, tmp_path):
    fields = "ip,url,path,status,bytes,kind,duration_ms,day,is_bot"
    logkin.clean(log, fields=fields, log_format=TIMED, output=tmp_path / "hits.parquet")
    with duckdb.connect() as database:
        database.read_parquet(str(tmp_path / "hits.parquet")).create_view("hits")
        yield lambda query: database.sql(query).fetchall()


def rows(query, log):
    return logkin.sql(query, log, log_format=TIMED).rows()


@pytest.mark.parametrize(
    "query",
    [
        "SELECT SUM(status >= 500) - SUM(status = 200) FROM hits",
        "SELECT -SUM(is_bot), SUM(is_bot) - 1000, SUM(is_bot) * -1, SUM(is_bot) * 2000000000 FROM hits",
        "SELECT SUM(is_bot) FILTER (WHERE status = 404) - SUM(is_bot) FROM hits",
        "SELECT COUNT(DISTINCT ip) - COUNT(*), COUNT(DISTINCT kind) - COUNT(url), -COUNT(*) FROM hits",
        "SELECT LENGTH(path) - LENGTH(ip), STRPOS(url, '?') - 9, -LENGTH(url) FROM hits",
        "SELECT ROW_NUMBER() OVER (ORDER BY ip) - 5, RANK() OVER (ORDER BY ip) - 900 FROM hits ORDER BY 1",
        "SELECT DISTINCT ip, SUM(is_bot) OVER (PARTITION BY ip) - 50 FROM hits ORDER BY ip",
        "SELECT ip FROM hits GROUP BY ip HAVING SUM(status = 500) - SUM(status = 404) < 0 ORDER BY ip",
        "SELECT ip FROM hits GROUP BY ip ORDER BY SUM(status = 500) - SUM(status = 404), ip",
        "SELECT a - b FROM (SELECT SUM(status = 500) AS a, SUM(status = 200) AS b FROM hits) t",
        "WITH t AS (SELECT status = 500 AS bad FROM hits) SELECT SUM(bad) - 1000 FROM t",
        "SELECT COUNT(*) FROM hits WHERE bytes > (SELECT SUM(status = 500) - SUM(status = 200) FROM hits)",
        "SELECT SUM(CASE WHEN is_bot THEN 2000000000 ELSE 0 END) FROM hits",
        "SELECT SUM(bytes / 2), SUM(duration_ms), SUM(DISTINCT status), SUM(1) FROM hits",
        r"""SELECT - -status, 'a''''b', '\''', '--', url AS "a""b" FROM hits -- a comment""",
    ],
)
@pytest.mark.slow
def test_integers_have_signs(log, duck, query):
    assert rows(query, log) == duck(query)


@pytest.mark.parametrize(
    ("where", "meaning"),
    [
        ("LENGTH(path) - LENGTH(ip) < 0", "LENGTH(path) < LENGTH(ip)"),
        ("(status = 500) + is_bot - 1 < 0", "status <> 500 AND NOT is_bot"),
        ("-(COALESCE(is_bot, FALSE) + is_bot) < 0", "is_bot"),
        ("STARTS_WITH(url, '/p') + (url LIKE '%1') - 2 = -2", "url NOT LIKE '/p%' AND url NOT LIKE '%1'"),
    ],
)
@pytest.mark.many_cases
def test_conditions_have_signs(log, duck, where, meaning):
    expected = duck(f"SELECT COUNT(*) FROM hits WHERE {meaning}")
    assert logkin.count(log, where=where, metrics="requests", log_format=TIMED).rows() == expected
    assert rows(f"SELECT COUNT(*) FROM hits WHERE {where}", log) == expected


PATHS = "SELECT path, COUNT(*) AS n FROM hits GROUP BY path"


@pytest.mark.parametrize(
    ("query", "order"),
    [
        (PATHS + " {}", "ORDER BY ALL"),
        (PATHS + " {} LIMIT 2", "ORDER BY ALL"),
        (PATHS + " {} LIMIT 3 OFFSET 40", "ORDER BY ALL"),
        (PATHS + " {} OFFSET 40", "ORDER BY ALL"),
        (PATHS + " {} FETCH FIRST 3 ROWS ONLY", "ORDER BY ALL"),
        (PATHS + " ORDER BY n {} LIMIT 9", ", path"),
        (PATHS + " ORDER BY n DESC {}", ", path"),
        (PATHS + " ORDER BY ALL DESC {} LIMIT 9", ""),
        ("SELECT path, COUNT(*) FROM hits GROUP BY ALL {} LIMIT 3", "ORDER BY ALL"),
        ("SELECT path FROM hits GROUP BY path ORDER BY COUNT(*) {} LIMIT 9", ", path"),
        ("SELECT DISTINCT path, status FROM hits {} LIMIT 9", "ORDER BY ALL"),
        ("SELECT url, bytes FROM hits ORDER BY status {} LIMIT 9", ", url, bytes"),
        ("SELECT url FROM hits UNION SELECT ip FROM hits {} LIMIT 9", "ORDER BY ALL"),
        ("SELECT url FROM hits UNION SELECT ip FROM hits ORDER BY url DESC {} LIMIT 9", ""),
        ("SELECT a.url, b.bytes FROM hits a JOIN hits b ON a.ip = b.ip {} LIMIT 9", "ORDER BY ALL"),
        ("SELECT url FROM hits WHERE ip IN (SELECT ip FROM hits WHERE bytes < 50) {} LIMIT 9", "ORDER BY ALL"),
        (f"SELECT MAX(path) FROM ({PATHS} {{}} LIMIT 9) t", "ORDER BY ALL"),
        (f"SELECT n, path FROM ({PATHS}) t {{}} LIMIT 9", "ORDER BY ALL"),
        (f"SELECT * FROM ({PATHS}) t ORDER BY n {{}} LIMIT 9", ", path"),
        (f"SELECT * FROM ({PATHS} ORDER BY n DESC {{}}) t LIMIT 9", ", path"),
        (f"WITH t AS ({PATHS} {{}} LIMIT 9) SELECT MAX(path) FROM t", "ORDER BY ALL"),
        (f"WITH t AS ({PATHS}), u AS (SELECT * FROM t) SELECT * FROM u {{}} LIMIT 9", "ORDER BY ALL"),
        (f"WITH t AS ({PATHS}) SELECT * FROM t ORDER BY n {{}} LIMIT 9", ", path"),
        ("SELECT COUNT(*) FROM hits WHERE path IN (SELECT DISTINCT path FROM hits {} LIMIT 9)", "ORDER BY ALL"),
    ],
)
@pytest.mark.many_cases
def test_rows_of_no_order_and_ties_are_sorted_by_their_columns(log, duck, tiny, query, order):
    assert rows(query.format(""), log) == duck(query.format(order))


def test_correlated_subqueries(log, duck):
    for inner in [
        "SUM(g.is_bot) - 99 {}",
        "g.bytes {} ORDER BY g.bytes LIMIT 1",
        "SUM(g.bytes) {} GROUP BY g.ip LIMIT 1",
    ]:
        query = f"SELECT ip, (SELECT {inner.format('FROM hits g WHERE g.ip = h.ip')}) AS n FROM hits h"
        assert rows(query, log) == rows(f"{query} ORDER BY ip", log) == duck(f"{query} ORDER BY ALL")


def test_the_sum_of_a_list_of_conditions_has_a_sign(write):
    assert logkin.sql("SELECT ARRAY_SUM(ARRAY_AGG(status = 200)) - 9 FROM hits", write(hit(), hit())).item() == -7


def test_distinct_on_keeps_the_first_hit(write):
    log = write(hit(ip="192.0.2.2", url="/z"), hit(url="/y"), hit(url="/a"))
    assert logkin.sql("SELECT DISTINCT ON (ip) ip, url FROM hits LIMIT 1", log).rows() == [("192.0.2.1", "/y")]


AGGREGATES = """AVG COUNT SUM TOTAL MIN MAX MEDIAN FIRST LAST ANY_VALUE STDDEV STDEV STDDEV_SAMP VARIANCE VAR VAR_SAMP
APPROX_COUNT_DISTINCT FIRST_VALUE LAST_VALUE"""


@pytest.mark.parametrize(
    "where",
    [
        *(f"{name}(bytes) > 50" for name in AGGREGATES.split()),
        *(f"{name}(bytes, status) > 0" for name in ["CORR", "COVAR", "COVAR_POP", "COVAR_SAMP", "ARG_MAX", "MAX_BY"]),
        *(f"{name}(bytes, 0.5) > 0" for name in ["QUANTILE_CONT", "QUANTILE_DISC", "APPROX_QUANTILE"]),
        *(f"{name}(is_bot)" for name in ["BOOL_AND", "BOOL_OR", "EVERY"]),
        *(f"{name}(ip, ',') = ''" for name in ["STRING_AGG", "LISTAGG", "GROUP_CONCAT"]),
        *(f"{call} OVER (ORDER BY time) > 1" for call in ["RANK()", "NTILE(2)", "LAG(bytes)", "SUM(bytes)"]),
        "PERCENTILE_CONT(0.5) WITHIN GROUP (ORDER BY bytes) > 1",
        "ARRAY_LENGTH(ARRAY_AGG(ip)) > 1",
        "COUNT(*) FILTER (WHERE is_bot) > 1",
        "SUM(1) > 1",
        "ROW_NUMBER() < 3",
        "UNNEST(STRING_TO_ARRAY(path, '/')) = 'a'",
        "bytes IN (FROM self)",
        "bytes IN (WITH a AS (SELECT 1) SELECT * FROM a)",
    ],
)
def test_where_refuses_what_looks_at_other_requests(write, where):
    with pytest.raises(logkin.UsageError, match="logkin sql"):
        logkin.count(write(hit()), where=where)


@pytest.mark.parametrize(
    ("name", "wrong", "right"),
    [
        ("kind", "probes", "probe"),
        ("bot_kind", "ai crawler", "AI crawler"),
        ("bot_kind", "seo", "SEO"),
        ("status_class", "5XX", "5xx"),
        ("channel", "Search", "search"),
        ("device", "mobil", "mobile"),
        ("weekday", "monday", "Mon"),
    ],
)
@pytest.mark.many_cases
def test_a_value_outside_a_closed_set_is_wrong_usage(write, name, wrong, right):
    log, message = write(hit()), f"unknown {name} '{wrong}'. Did you mean '{right}'"
    for form in ["{0} = {1}", "{1} <> {0}", '("{0}") != ({1})', "{0} IN ({2}, {1})", "is_bot OR {0} NOT IN ({1})"]:
        where = form.format(name, f"'{wrong}'", f"'{right}'")
        with pytest.raises(logkin.UsageError, match=message):
            logkin.count(log, where=where)
        with pytest.raises(logkin.UsageError, match=message):
            logkin.sql(f"SELECT ip FROM hits WHERE {where}", log)
    assert message in run("count", log, "--exclude", f"{name}={wrong}", status=2).stderr


def test_a_glob_must_match_a_value_of_a_closed_set(write):
    log = write(hit(status=500), hit())
    assert len(logkin.clean(log, exclude="status_class=5*")) == 1
    with pytest.raises(logkin.UsageError, match="unknown kind"):
        logkin.clean(log, exclude="kind=Probe*")


def test_a_closed_set_holds_what_its_description_names():
    for name in ("kind", "bot_kind", "channel", "device"):
        described = COLUMNS[name].description.partition(".")[0].replace(" or ", ", ").split(", ")
        assert sorted(COLUMNS[name].values) == sorted(described)


@pytest.mark.parametrize(
    "query",
    [
        "SELECT SUM(kind = 'probes') FROM hits",
        "SELECT UPPER(kind) AS kind FROM hits WHERE kind = 'probes'",
        "SELECT kind AS k FROM hits GROUP BY k HAVING k = 'probes'",
        "SELECT 1 FROM hits a JOIN hits b ON a.ip = b.ip AND b.kind = 'probes'",
        "SELECT k FROM (SELECT kind AS k FROM hits) t WHERE t.k = 'probes'",
        "WITH t AS (SELECT * FROM hits) SELECT ip FROM t WHERE kind = 'probes'",
        "SELECT ip FROM hits WHERE ip IN (SELECT ip FROM hits WHERE kind = 'probes')",
    ],
)
def test_a_closed_set_follows_its_column(write, query):
    with pytest.raises(logkin.UsageError, match="Did you mean 'probe'"):
        logkin.sql(query, write(hit()))


@pytest.mark.parametrize(
    "query",
    [
        "SELECT ip FROM hits WHERE kind LIKE 'pa%' AND UPPER(kind) = 'PAGE' AND LOWER(weekday) = 'mon' AND kind > 'b'",
        "SELECT kind FROM (SELECT method AS kind FROM hits) t WHERE kind = 'GET'",
        "SELECT method AS kind FROM hits ORDER BY kind = 'GET'",
        "WITH t(kind) AS (SELECT method FROM hits) SELECT * FROM t WHERE kind = 'GET'",
        "WITH t AS (SELECT * REPLACE (method AS kind) FROM hits) SELECT ip FROM t WHERE kind = 'GET'",
        "SELECT 1 FROM hits h JOIN (SELECT ip, method kind FROM hits) t ON h.ip = t.ip WHERE t.kind = 'GET'",
        "SELECT * FROM (SELECT kind FROM hits UNION SELECT 'all') t WHERE kind = 'all'",
        "SELECT * FROM (SELECT url AS ip FROM hits) t WHERE ip = '/'",
    ],
)
def test_a_name_of_the_querys_own_takes_any_value(write, query):
    assert len(logkin.sql(query, write(hit()))) == 1


ADDRESSES = ["162.157.255.255", "162.158.0.0", "162.159.255.255", "162.160.0.0", "2001:db8::1", "2001:db9::", "::1"]


@pytest.mark.parametrize("name", ["ip", "peer_ip"])
@pytest.mark.parametrize(
    "wanted",
    [
        ["162.158.0.0/15"],
        ["2001:DB8::/32"],
        ["2001:DB8:0::1"],
        ["0.0.0.0/0"],
        ["162.158.0.0/16", "162.160.0.0", "2001:db8::/31", "0:0:0:0:0:0:0:1"],
    ],
)
@pytest.mark.many_cases
def test_addresses_match_by_value_and_by_range(write, name, wanted):
    log = write(*(hit(ip=one) for one in [*ADDRESSES, "host.example.com"]))
    inside = [one for one in ADDRESSES if any(ip_address(one) in ip_network(some) for some in wanted)]
    outside = [one for one in [*ADDRESSES, "host.example.com"] if one not in inside]
    listed = ", ".join(f"'{one}'" for one in wanted)
    cases = {f"{name} IN ({listed})": inside, f"{name} NOT IN ({listed})": outside}
    if len(wanted) == 1:
        cases |= {f"{name} = {listed}": inside, f"{listed} <> {name}": outside, f"NOT {name} != {listed}": inside}
    for where, expected in cases.items():
        assert logkin.clean(log, where=where)["ip"].to_list() == expected
        assert logkin.sql(f"SELECT ip FROM hits WHERE {where}", log)["ip"].to_list() == expected


def test_a_range_works_wherever_the_address_goes(write):
    log = write(*(hit(ip=one) for one in ADDRESSES))
    grouped = "SELECT ip = '162.158.0.0/15' AS inside, COUNT(*) FROM hits GROUP BY ip = '162.158.0.0/15'"
    assert logkin.sql(grouped, log).rows() == [(False, 5), (True, 2)]
    renamed = "WITH t AS (SELECT ip AS client FROM hits) SELECT COUNT(*) FROM t WHERE client = '2001:db8::/32'"
    assert logkin.sql(renamed, log).item() == 1


@pytest.mark.parametrize("text", ["10.0.0.0/33", "10.0/8", "2001:db8::/x", "/"])
def test_a_malformed_range_is_wrong_usage(write, text):
    with pytest.raises(logkin.UsageError, match="Write a range as"):
        logkin.count(write(hit()), where=f"ip = '{text}'")
    with pytest.raises(logkin.UsageError, match="Write a range as"):
        logkin.sql(f"SELECT ip FROM hits WHERE ip IN ('::1', '{text}')", write(hit()))


def test_a_long_chain_of_conditions(write):
    where = " OR ".join(f"ip = '192.0.{number // 200}.{number % 200}'" for number in range(600))
    assert len(logkin.clean(write(hit(), hit(ip="::1")), where=where)) == 1


def test_a_column_is_checked_by_its_place_in_the_query_and_not_by_its_text(write):
    log = write(
        '{"time":"2026-03-02T10:00:00Z","remote_addr":"192.0.2.1","uri":"/","status":200,"tags[]":"a","a(":"b"}'
    )
    assert logkin.sql('SELECT "tags[]", "a(" FROM hits', log).rows() == [("a", "b")]
    assert logkin.sql("SELECT url AS city FROM hits ORDER BY city", log).rows() == [("/",)]
    for query in (
        "SELECT city FROM hits WHERE url <> 'as city'",
        "SELECT city AS city FROM hits",
        "SELECT place FROM (SELECT city AS place FROM hits) AS t -- as city",
    ):
        with pytest.raises(logkin.UsageError, match="--geoip"):
            logkin.sql(query, log)


@pytest.mark.parametrize(
    "query",
    [
        "SELECT COUNT(*) FROM (SELECT/**/* FROM hits) AS a JOIN hits AS b USING (url) WHERE b.url = '/'",
        "WITH t AS (SELECT url FROM hits) SELECT COUNT(*) FROM t AS a JOIN t AS b USING (url) WHERE b.url = '/'",
        "SELECT MAX(n) * 2 FROM (SELECT COUNT(*) AS n FROM hits GROUP BY ROLLUP (url)) AS t",
    ],
)
def test_a_query_that_passes_over_a_pipe_twice_gets_all_of_it(query):
    assert run("sql", query, "-", "--no-header", input=f"{hit()}\n{hit()}\n").stdout == "4\n"
