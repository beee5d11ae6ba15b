"""The DuckDB peers: `python -m bench.duck JOB INPUT OUTPUT`.

Each is the fastest script for its job that we could write. They split at delimiters and run agent and URL logic
on distinct values. They do less than logkin: they drop the lines that they cannot split, and undo no escapes.
"""

import sys

import duckdb

HITS = r"""
SELECT split_part(head, ' ', 1) AS ip,
       strptime(right(head, 28)[:20], '%d/%b/%Y:%H:%M:%S') AS time,
       split_part(request, ' ', 1) AS method, split_part(request, ' ', 2) AS url,
       TRY_CAST(split_part(numbers, ' ', 2) AS SMALLINT) AS status,
       coalesce(TRY_CAST(split_part(numbers, ' ', 3) AS BIGINT), 0) AS bytes,
       nullif(referrer, '-') AS referrer, agent
FROM read_csv($input, delim='"', quote='', escape='', header=false, auto_detect=false, ignore_errors=true,
              columns={head: 'TEXT', request: 'TEXT', numbers: 'TEXT', referrer: 'TEXT', gap: 'TEXT',
                       agent: 'TEXT', rest: 'TEXT'})
"""
REPORT = r"""
CREATE TABLE agents AS SELECT agent,
    NOT starts_with(agent, 'Mozilla/') OR regexp_matches(agent, '(?i)bot|spider|crawl|feed|fetch|http|zgrab') AS is_bot,
    regexp_extract(agent, '(Edg|Firefox|Chrome|Safari)/', 1) AS browser
FROM (SELECT DISTINCT agent FROM hits);
CREATE TABLE pages AS SELECT path FROM (SELECT DISTINCT path FROM hits)
WHERE NOT regexp_matches(path, '\.(css|js|png|jpe?g|webp|svg|ico|woff2?|txt|xml)$|/\.|^/(feed|api|wp-)');
CREATE TABLE views AS SELECT ip, path, browser, time::DATE AS day, hash(ip, agent, time::DATE) AS visitor
FROM hits JOIN agents USING (agent) SEMI JOIN pages USING (path)
WHERE method = 'GET' AND NOT is_bot AND (status = 304 OR status BETWEEN 200 AND 299 AND status <> 206);
SELECT count(*), count(DISTINCT ip), sum(bytes), count_if(status >= 400), count_if(is_bot)
FROM hits JOIN agents USING (agent);
SELECT time::DATE AS day, count(*) FROM hits GROUP BY ALL ORDER BY day;
SELECT day, count(*), count(DISTINCT visitor) FROM views GROUP BY ALL ORDER BY day;
SELECT path, count(*) AS n, count(DISTINCT visitor), count(DISTINCT ip) FROM views
SEMI JOIN (SELECT path FROM views GROUP BY ALL ORDER BY count(*) DESC LIMIT 10) USING (path)
GROUP BY ALL ORDER BY n DESC;
SELECT status, count(*) AS n, sum(bytes) FROM hits GROUP BY ALL ORDER BY n DESC LIMIT 10;
SELECT browser, count(DISTINCT visitor) AS n, count(*) FROM views GROUP BY ALL ORDER BY n DESC LIMIT 10;
SELECT domain, count(*) AS n FROM hits WHERE domain NOT LIKE '%example.com' GROUP BY ALL ORDER BY n DESC LIMIT 10;
SELECT ip, sum(n) AS requests, sum(errors), max(n) FROM (
    SELECT ip, date_trunc('minute', time), count(*) AS n, count_if(status >= 400) AS errors FROM hits
    SEMI JOIN (SELECT ip FROM hits GROUP BY ALL ORDER BY count(*) DESC LIMIT 10) USING (ip) GROUP BY ALL)
GROUP BY ALL ORDER BY requests DESC;
SELECT method, path, status, count(*) AS n, sum(bytes) FROM hits GROUP BY ALL ORDER BY n DESC LIMIT 10
"""
LINKS = """
CREATE TABLE links AS SELECT DISTINCT user, friend::{kind} AS friend FROM (
    SELECT user, unnest(string_split(friends, ',')) AS friend
    FROM read_csv($input, delim='\t', quote='', header=false, columns={{user: '{kind}', friends: 'TEXT'}}))
"""
PAIRS = """
SELECT a.user AS user_a, b.user AS user_b, count(*) AS count, string_agg(a.friend, ',' ORDER BY a.friend) AS common
FROM links a JOIN links b ON a.friend = b.friend AND a.user < b.user GROUP BY ALL ORDER BY user_a, user_b
"""
SUGGEST = """
SELECT user, generate_subscripts(best, 1) AS rank, unnest(best, recursive := true) FROM (
    SELECT user, min_by({suggestion: friend, count: count}, (-count, friend), 10) AS best FROM (
        SELECT a.user, b.user AS friend, count(*) AS count
        FROM links a JOIN links b ON a.friend = b.friend AND a.user <> b.user GROUP BY ALL)
    ANTI JOIN links USING (user, friend) GROUP BY ALL)
ORDER BY user, rank
"""


def main(job, source, target):
    db, files = duckdb.connect(), {"input": source}
    db.execute("SET enable_progress_bar = false")
    if job == "report":
        derived = "split_part(url, '?', 1) AS path, lower(split_part(referrer, '/', 3)) AS domain"
        db.execute(f"CREATE TABLE hits AS SELECT * EXCLUDE (url, referrer), {derived} FROM ({HITS})", files)
        with open(target, "w") as file:
            for statement in REPORT.split(";\n"):
                print(*db.execute(statement).fetchall(), sep="\n", file=file)
    elif job == "clean":
        fields = "ip, strftime(time, '%Y-%m-%dT%H:%M:%S+00:00') AS time, url, status, bytes"
        db.execute(f"COPY (SELECT {fields} FROM ({HITS})) TO '{target}' (FORMAT csv)", files)
    else:
        db.execute(LINKS.format(kind="INTEGER"), files)
        db.execute(f"COPY ({PAIRS if job == 'pairs' else SUGGEST}) TO '{target}' (FORMAT csv)")


if __name__ == "__main__":
    main(*sys.argv[1:])
