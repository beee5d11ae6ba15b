import gzip
import tarfile
from datetime import date, datetime

import polars as pl
import pytest

import logkin
from logkin.columns import PUBLIC
from tests.log_formats.test_cases import sample
from tests.logs import FIREFOX, GOOGLEBOT, IPHONE, START, TIMED, hit, run, traffic

EVERY_COLUMN = [name for name in PUBLIC if name not in ("city", "asn", "is_disallowed", "goal", "visit_goals")]


@pytest.fixture
def cleaned(write, tmp_path):
    def cleaned(lines, fields=None, **options):
        logkin.clean(write(*lines), fields=fields, output=tmp_path / "hits.parquet", **options)
        return tmp_path / "hits.parquet"

    return cleaned


def requests(*inputs, by, **options):
    return dict(logkin.count(*inputs, by=by, metrics="requests", **options).rows())


@pytest.mark.many_cases
def test_cleaned_hits_count_as_their_log(write, tmp_path, engine):
    log, folder = write(*traffic(700)), f"{tmp_path}/parts/"
    logkin.clean(log, fields=EVERY_COLUMN, log_format=TIMED, output=folder, format="parquet")
    frame = logkin.scan(log, log_format=TIMED).collect()
    query = {"by": "day,channel", "metrics": "requests,ips,visitors,visits,bytes"}
    expected = logkin.count(log, log_format=TIMED, **query).rows()
    for table in (folder, frame, logkin.scan(log, log_format=TIMED)):
        assert logkin.count(table, **query, **engine).rows() == expected


@pytest.mark.parametrize("name", [name for name in EVERY_COLUMN if name != "time"])
@pytest.mark.many_cases
def test_any_column_outlasts_what_it_was_made_from(write, name):
    tagged = hit(url="/?utm_source=a&utm_medium=b&utm_campaign=c&s=oak", user="ana")
    log = write(*traffic(59), f"www.example.com {tagged} 5")
    table = logkin.clean(log, fields=["time", name], log_format=TIMED)
    assert requests(table, by=name) == requests(log, by=name, log_format=TIMED)
    assert logkin.report(table, panel=name)["totals"]["requests"].item() == 60


def test_derived_columns_serve_every_job(cleaned, write):
    table = cleaned([hit(url="/a.css?v=1"), hit(agent=IPHONE), hit(agent=GOOGLEBOT)], "time,ip,path,browser,is_bot")
    assert requests(table, by="kind") == {"asset": 1, "page": 2}
    assert requests(table, write(hit()), by="browser", where="NOT is_bot") == {"Firefox": 2, "Mobile Safari": 1}
    assert logkin.sql("SELECT url FROM hits WHERE browser = 'Firefox'", table).rows() == [("/a.css",)]
    assert logkin.scan(table).collect()["is_bot"].to_list() == [False, False, True]
    assert logkin.kpi(table)["pv"].rows() == [("/", 2), ("/a.css", 1)]
    assert logkin.formats(table)["fields"][0].to_list() == ["time", "ip", "url", "path", "browser", "is_bot"]


def test_a_channel_beside_a_log_needs_the_site(cleaned, write):
    inputs = cleaned([hit()], "time,channel"), write(hit(referrer="https://example.com/"))
    with pytest.raises(logkin.UsageError, match="--site"):
        requests(inputs, by="channel")
    assert requests(inputs, by="channel", site="example.com") == {"direct": 1, "internal": 1}


@pytest.mark.parametrize("fields", ["time", "hour", "day"])
@pytest.mark.parametrize("offsets", [("+0530", "+0530"), ("-0800", "-0800"), ("+0100", "+0200"), ("+0930", "+1030")])
def test_days_are_those_of_the_log(cleaned, offsets, fields):
    times = (
        f"02/{month}/2026:{clock}:00 {offset}"
        for month, offset in zip(("Mar", "Jun"), offsets, strict=True)
        for clock in ("00:10", "23:50")
    )
    assert requests(cleaned([hit(at=time) for time in times], fields), by="day") == {
        date(2026, 3, 2): 2,
        date(2026, 6, 2): 2,
    }


def test_a_frame_has_its_own_zone_fields_and_types():
    late = pl.Series([datetime(2026, 3, 2, 0, 30)]).dt.replace_time_zone("Asia/Tokyo").dt.cast_time_unit("ns")
    frame = pl.DataFrame({"time": late, "status": [404.0], "shard": [7], "country": ["JP"]})
    found = logkin.clean(frame, fields="day,status,shard,country,url,logs_agent,is_bot")
    assert found.rows() == [(date(2026, 3, 2), 404, "7", "JP", None, False, False)]
    assert requests(frame.with_columns(user_agent=None), by="is_bot") == {True: 1}
    assert logkin.count([frame.clear(), frame.lazy().clear()], metrics="requests").item() == 0


def test_places_are_null_for_a_log_beside_a_table(write):
    frame = pl.DataFrame({"time": [START], "country": ["JP"]})
    assert requests(frame, write(hit()), by="country") == {"JP": 1, None: 1}


def test_tables_are_read_once_beside_copies(write, tiny):
    lines = [hit(ip=f"192.0.2.{n % 200}", url=f"/{n}", at=n) for n in range(600)]
    frame = pl.DataFrame({"time": [START], "user_agent": [FIREFOX]})
    assert logkin.count(frame, write(*lines), write(*lines[300:]), metrics="requests").item() == 601


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"url": ["/"]}, "no column time"),
        ({"time": ["noon"]}, "time of the frame is String, not Datetime"),
        ({"time": [START], "status": ["ok"]}, "status of the frame is String"),
        ({"time": [START], "status": [1200]}, "impossible status 1200"),
        ({"time": [START, None]}, "without a time"),
        ({"time": [START], "kind": ["film"]}, "no kind can have"),
    ],
)
def test_a_wrong_table_is_an_error(columns, message):
    with pytest.raises(logkin.LogkinError, match=message):
        logkin.count(pl.DataFrame(columns), by="status,kind")


def test_parquet_is_told_by_content_wherever_it_is(cleaned, write, tmp_path, tiny):
    table = cleaned(hit(url=f"/{n}") for n in range(500))
    data = table.read_bytes()
    with tarfile.open(tmp_path / "hits.tar", "w") as archive:
        archive.add(table, "part-0")
    for path in (write(data), write(gzip.compress(data)), tmp_path / "hits.tar"):
        assert logkin.clean(path)["url"].to_list() == [f"/{n}" for n in range(500)]
    assert run("count", "-", "--metrics", "requests", input=data, encoding=None).stdout.split() == [b"requests", b"500"]
    with pytest.raises(logkin.LogkinError, match="cut short"):
        logkin.count(write(data[:-20]))


def test_other_parquet_in_a_folder_is_skipped(write, tmp_path):
    write(hit())
    pl.DataFrame({"price": [1]}).write_parquet(tmp_path / "prices.parquet")
    with pytest.warns(logkin.LogkinWarning, match=r"prices\.parquet"):
        assert len(logkin.clean(tmp_path)) == 1


def test_a_store_takes_only_logs(cleaned, tmp_path):
    table = cleaned([hit()])
    for hits in (table, pl.read_parquet(table)):
        with pytest.raises(logkin.UsageError, match="Ingest the logs"):
            logkin.ingest(tmp_path / "store", hits)


def common(line):
    return line.partition(' "-" "')[0]


ROUND_TRIPS = {
    "combined": [hit(), hit(method="POST"), hit(agent=GOOGLEBOT), hit(agent="-"), hit(agent=IPHONE, status=500)],
    "common": [common(hit()), common(hit(method="POST", status=404))],
    "both": [common(hit()), hit(at=86400, agent=GOOGLEBOT), hit(at=86400, referrer="https://www.google.com/")],
    "no status": ['[02/Mar/2026:10:00:00 +0000] 192.0.2.1 TLSv1.3 TLS_AES_256_GCM_SHA384 "GET / HTTP/1.1" 10'],
}


@pytest.mark.parametrize("name", ROUND_TRIPS)
@pytest.mark.many_cases
def test_parquet_counts_as_its_log_by_default(write, tmp_path, name):
    log, query = write(*ROUND_TRIPS[name]), {"by": "day,channel", "metrics": "page_views,visitors,bot_requests,errors"}
    logkin.clean(log, output=tmp_path / "hits.parquet")
    for table in (tmp_path / "hits.parquet", logkin.clean(log, fields="all")):
        assert logkin.count(table, **query).rows() == logkin.count(log, **query).rows()


def test_the_real_log_keeps_its_page_views_in_parquet(data, tmp_path):
    run("clean", data / "fens/access.log.10", "-o", tmp_path / "hits.parquet")
    in_log = logkin.count(data / "fens/access.log.10", metrics="page_views").item()
    assert logkin.count(tmp_path / "hits.parquet", metrics="page_views").item() == in_log > 500


def test_all_stands_for_the_parsed_columns_and_the_own_fields(write):
    log = write(f"{hit()} cache=HIT")
    parsed = "time,ip,peer_ip,remote_user,host,method,url,protocol,status,bytes,referrer,user_agent,duration_ms"
    assert run("clean", log, "--fields", "all,browser").stdout.startswith(f"{parsed},logs_agent,cache,browser\n")
    assert next(logkin.clean(log, fields="all", follow=True))["cache"].item() == "HIT"
    assert run("clean", log).stdout.startswith("ip,time,url,status,bytes\n")


@pytest.mark.parametrize("names", [["alb"], ["elb"], ["combined", "common"], ["combined", "no status"]], ids=str)
def test_parquet_notes_what_its_logs_lack(write, tmp_path, names):
    """A balancer logs agents but no referrers, and Apache's ssl_request_log has no statuses."""
    others = {"no status": '[02/Mar/2026:11:00:00 +0000] 192.0.2.9 TLSv1.2 ECDHE-RSA-AES128-SHA "GET /b HTTP/1.1" 1375'}
    logs = [write(others.get(name) or sample(name)[0]) for name in names]
    logkin.clean(logs, output=tmp_path / "hits.parquet")
    query = {"by": "path,channel", "metrics": "requests,page_views,visitors,errors,bot_requests"}
    assert logkin.count(tmp_path / "hits.parquet", **query).rows() == logkin.count(logs, **query).rows()


@pytest.mark.parametrize("form", ["pandas", "indexed", "arrow"])
def test_tables_of_pandas_and_arrow_are_taken_wherever_frames_are(write, form):
    def converted(frame):
        table = frame.to_arrow() if form == "arrow" else frame.to_pandas()
        return table.set_index(frame.columns[0]) if form == "indexed" else table

    hits = converted(logkin.clean(write(hit(), hit(url="/a"), hit(url="/a")), fields="time,ip,url"))
    assert logkin.count(hits, by="path", metrics="requests").rows() == [("/a", 2), ("/", 1)]
    assert logkin.count([hits, hits], metrics="requests").item() == 6
    links = converted(pl.DataFrame({"user": ["Ana", "Bob"], "friend": ["Cy", "Cy"]}))
    assert logkin.friends.pairs(links, directed=True).rows() == [("Ana", "Bob", 1, ["Cy"])]
    assert logkin.sql("SELECT COUNT(*) FROM links", hits, tables={"links": links}).item() == 2


def test_a_job_folder_of_parquet_is_found_by_its_extension_and_can_be_replaced(write, tmp_path):
    for _ in range(2):
        logkin.clean(write(hit(), hit()), output=f"{tmp_path}/job/", format="parquet", overwrite=True)
    assert len(pl.read_parquet(tmp_path / "job/*.parquet")) == logkin.count(tmp_path / "job")["requests"].item() == 2
