"""The fastest peer that we know, ClickHouse in one process: `python -m bench.clickhouse JOB LOG OUTPUT`.

The jobs are `report`, `kpi` and `clean` on the combined format, and `json`, the report on nginx's JSON. They do less
than logkin: they check no line, undo no escapes, ignore the offset, and know bots and browsers by one pattern each.
The job `pairs` takes lists of integers. `load` fills a MergeTree table in the folder OUTPUT, the peer of a store, and
`pages`, `metrics`, `days` and `tables` ask the one in the folder LOG.
"""

import sys

from chdb import session

job, source, target = sys.argv[1:]
db = session.Session(target if job == "load" else source if job in ("pages", "metrics", "days", "tables") else None)
db.query("SET input_format_tsv_crlf_end_of_line = 1")

HITS = f"""
WITH splitByChar('"', line) AS quoted, splitByChar(' ', quoted[2]) AS request, splitByChar(' ', quoted[3]) AS numbers
SELECT substringIndex(quoted[1], ' ', 1) ip,
       parseDateTimeOrZero(substring(quoted[1], -28, 20), '%d/%b/%Y:%H:%i:%s') time,
       toLowCardinality(request[1]) method, request[2] url, toUInt16OrZero(numbers[2]) status,
       toInt64OrZero(numbers[3]) bytes, toLowCardinality(domain(quoted[4])) domain, toLowCardinality(quoted[6]) agent
FROM file('{source}', LineAsString)"""
JSON_HITS = f"""
WITH splitByChar(' ', request) AS words
SELECT remote_addr ip, parseDateTimeOrZero(substring(time_local, 1, 20), '%d/%b/%Y:%H:%i:%s') time,
       toLowCardinality(words[1]) method, words[2] url, status, body_bytes_sent bytes,
       toLowCardinality(domain(http_referer)) domain, toLowCardinality(http_user_agent) agent
FROM file('{source}', JSONEachRow, 'time_local String, remote_addr String, request String, status UInt16,
          body_bytes_sent Int64, http_referer String, http_user_agent String')"""
BROWSER = "extract(agent, '(Edg|Firefox|Chrome|Safari)/')"
IS_VIEW = r"""
method = 'GET' AND (status = 304 OR status BETWEEN 200 AND 299 AND status <> 206)
AND NOT match(agent, '(?i)bot|spider|crawl|feed|fetch|http|zgrab')
AND NOT match(path, '\\.(css|js|png|jpe?g|webp|svg|ico|woff2?|txt|xml)$|/\\.|^/(feed|api|wp-)')"""
VIEWS = f"""
SELECT ip, path, {BROWSER} browser, toDate(time) day, cityHash64(ip, agent, day) visitor FROM hits WHERE {IS_VIEW}"""
HISTORY = f"""
CREATE DATABASE logs; USE logs;
CREATE TABLE hits ENGINE = MergeTree ORDER BY time AS
SELECT *, toLowCardinality(cutQueryString(url)) path, toLowCardinality({BROWSER}) browser,
       cityHash64(ip, agent, toDate(time)) visitor, {IS_VIEW} is_view FROM ({HITS});
OPTIMIZE TABLE hits FINAL;
CREATE VIEW views AS SELECT ip, path, browser, toDate(time) day, visitor FROM hits WHERE is_view"""
QUESTIONS = {
    "pages": "SELECT path, count() n FROM hits GROUP BY path ORDER BY n DESC LIMIT 10",
    "metrics": """
        SELECT path, count() n, uniqExact(ip), countIf(is_view), uniqExact(visitor), sum(bytes) FROM hits
        WHERE path IN (SELECT path FROM hits GROUP BY path ORDER BY count() DESC LIMIT 10)
        GROUP BY path ORDER BY n DESC""",
    "days": "SELECT day, uniqExact(visitor), count() FROM views GROUP BY day ORDER BY day",
}
TABLES = """
SELECT count(), uniqExact(ip), sum(bytes), countIf(status >= 400) FROM hits;
SELECT toDate(time) day, count() FROM hits GROUP BY day ORDER BY day;
SELECT day, count(), uniqExact(visitor) FROM views GROUP BY day ORDER BY day;
SELECT path, count() n, uniqExact(visitor), uniqExact(ip) FROM views
WHERE path IN (SELECT path FROM views GROUP BY path ORDER BY count() DESC LIMIT 10) GROUP BY path ORDER BY n DESC;
SELECT status, count() n, sum(bytes) FROM hits GROUP BY status ORDER BY n DESC;
SELECT browser, uniqExact(visitor) n, count() FROM views GROUP BY browser ORDER BY n DESC;
SELECT domain, count() n FROM hits GROUP BY domain ORDER BY n DESC LIMIT 10;
SELECT ip, sum(n) requests, sum(failed), max(n) FROM (
    SELECT ip, toStartOfMinute(time), count() n, countIf(status >= 400) failed FROM hits
    WHERE ip IN (SELECT ip FROM hits GROUP BY ip ORDER BY count() DESC LIMIT 10) GROUP BY ALL)
GROUP BY ip ORDER BY requests DESC;
SELECT method, path, status, count() n, sum(bytes) FROM hits GROUP BY ALL ORDER BY n DESC LIMIT 10"""
KPI = """
SELECT url, count() FROM hits GROUP BY url ORDER BY url;
SELECT url, uniqExact(ip) FROM hits GROUP BY url ORDER BY url;
SELECT formatDateTime(toStartOfHour(time) AS start, '%Y%m%d%H'), count() FROM hits GROUP BY start ORDER BY start;
SELECT browser, count() FROM hits GROUP BY browser ORDER BY browser;
SELECT domain, count() FROM hits GROUP BY domain ORDER BY domain"""
LINKS = f"""
SELECT DISTINCT who, toUInt32(arrayJoin(splitByChar(',', friends))) friend
FROM file('{source}', TSV, 'who UInt32, friends String') WHERE friends <> ''"""
PAIRS = """
SELECT a.who user_a, b.who user_b, count() count, arrayStringConcat(arraySort(groupArray(a.friend)), ',') common
FROM links a JOIN links b ON a.friend = b.friend WHERE a.who < b.who GROUP BY ALL ORDER BY user_a, user_b"""


def hold(name: str, query: str) -> None:
    db.query(f"CREATE TABLE {name} ENGINE = Memory AS {query}")


def write(query: str) -> None:
    db.query(f"{query} INTO OUTFILE '{target}' TRUNCATE FORMAT CSVWithNames")


def write_tables(queries: str = TABLES) -> None:
    with open(target, "wb") as out:
        out.writelines(db.query(query, "CSV").bytes() for query in queries.split(";"))


if job in ("report", "json"):
    hold("hits", f"SELECT * EXCEPT url, cutQueryString(url) path FROM ({JSON_HITS if job == 'json' else HITS})")
    hold("views", VIEWS)
    write_tables()
elif job == "kpi":
    hold("hits", f"SELECT ip, url, time, domain, {BROWSER} browser FROM ({HITS}) WHERE status < 400")
    write_tables(KPI)
elif job == "load":
    for statement in HISTORY.split(";"):
        db.query(statement)
elif job == "tables" or job in QUESTIONS:
    db.query("USE logs")
    write(QUESTIONS[job]) if job in QUESTIONS else write_tables()
elif job == "pairs":
    hold("links", LINKS)
    write(PAIRS)
else:
    write(f"SELECT ip, time, url, status, bytes FROM ({HITS})")
