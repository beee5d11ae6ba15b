"""A period beside the one before, the summary in Markdown, and a file for each value."""

import json
from datetime import date

import polars as pl
import pytest
from markdown_it import MarkdownIt

import logkin
from logkin.reports.changes import change_in_words
from tests.conduct.clients import reader, scanner
from tests.logs import TIMED, hit, run, traffic

DAY = 86400
pytestmark = pytest.mark.filterwarnings("ignore::logkin.LogkinWarning")


def week(number, **readers_by_page):
    """From Monday 2 March 2026 on, with a monitor at each midnight."""
    start = 7 * DAY * number
    pages = [f"/{page}" for page, count in readers_by_page.items() for _ in range(count)]
    visits = (reader(f"198.51.100.{n + 1}", pages=[page], at=start + n % 7 * DAY) for n, page in enumerate(pages))
    checks = (hit(at=start + day * DAY + at, agent="curl/8") for day in range(7) for at in (-36000, 50000))
    return [*checks, *(line for lines in visits for line in lines)]


@pytest.fixture
def two_weeks(write):
    return write(*week(0, a=10, b=8, gone=2), *week(1, a=15, b=6, new=4))


@pytest.mark.parametrize("options", [{"period": "2026-W11"}, {"since": "2026-03-09"}])
@pytest.mark.many_cases
def test_a_week_is_compared_with_the_one_before(two_weeks, engine, options):
    report = logkin.report(two_weeks, **options, **engine)
    assert (report["totals"]["visitors"].item(), report["before"]["visitors"].item()) == (25, 20)
    assert str(report["before"]["since"].item()) == "2026-03-02 00:00:00+00:00"
    columns = ("path", "page_views", "page_views_before", "page_views_change")
    assert report["pages"][columns].rows() == [("/a", 15, 10, 5), ("/b", 6, 8, -2), ("/new", 4, 0, 4)]
    assert report["rising_pages"]["path"].to_list() == ["/a", "/new"]
    assert report["falling_pages"].rows() == [("/b", 6, 8, -2), ("/gone", 0, 2, -2)]
    assert report["sources"]["source", "entries", "entries_before"].rows() == [("Google", 25, 20)]


@pytest.mark.parametrize("options", [{}, {"period": "2026-W10"}, {"period": "2026-03"}, {"since": "2026-03-05"}])
def test_a_period_that_the_input_lacks_is_not_compared(two_weeks, options):
    report = logkin.report(two_weeks, **options)
    assert "before" not in report and "page_views_before" not in report["pages"]


def test_a_log_that_ends_early_is_compared_up_to_the_same_point(write):
    until_tuesday = [line for line in week(1, a=7) if "09/Mar" in line or "10/Mar" in line]
    report = logkin.report(write(*week(0, a=14), *until_tuesday), period="2026-W11")
    assert (report["totals"]["visitors"].item(), report["before"]["visitors"].item()) == (2, 4)


@pytest.mark.parametrize("is_stored", [False, True])
@pytest.mark.many_cases
def test_each_period_has_the_figures_that_it_has_alone(write, tmp_path, engine, is_stored):
    source = write(*traffic(3000, days=6))
    options = {"where": "status < 500", **engine, "log_format": TIMED}
    if is_stored:
        logkin.ingest(tmp_path / "store", source, log_format=options.pop("log_format"))
        source = tmp_path / "store"
    report = logkin.report(source, since="2026-03-05 12:00", until="2026-03-07 12:00", **options)
    for name, since, until in (("totals", 5, 7), ("before", 3, 5)):
        period = {"since": f"2026-03-0{since} 12:00", "until": f"2026-03-0{until} 12:00"}
        alone = logkin.count(source, metrics="requests,visitors,visits,bounces", **period, **options)
        assert report[name][alone.columns].equals(alone)


@pytest.mark.parametrize(
    ("now", "then", "words"),
    [
        (103, 100, "up 3%"),
        (5, 0, "up from 0"),
        (0, 0, "no change"),
        (0, 9, "down 100%"),
        (1, 999, "down 99%"),
        (1001, 1000, "up under 1%"),
    ],
)
def test_a_change_in_words(now, then, words):
    assert change_in_words(now, then) == words


def test_the_terminal_and_json_have_the_comparison(two_weeks):
    text = " ".join(run("report", two_weeks, "--period", "2026-W11", "--title", "Our shop").stdout.split())
    assert text.startswith("Our shop") and "Against Mon 02 Mar 2026 to Sun 08 Mar 2026: visitors up 25%" in text
    assert "Pages that fell most" in text and "0 down 100%" in text
    found = json.loads(run("report", two_weeks, "--period", "2026-W11", "--format", "json").stdout)
    assert (found["before"]["visitors"], found["before"]["until"]) == (20, "2026-03-09T00:00:00+00:00")


def test_the_summary_of_a_week(two_weeks, tmp_path):
    run("report", two_weeks, "--period", "2026-W11", "-o", tmp_path / "week.md")
    lines = (tmp_path / "week.md").read_text("utf-8").splitlines()
    assert lines[:5] == [
        "# example.com",
        "",
        "Mon 09 Mar 2026 to Sun 15 Mar 2026, against Mon 02 Mar 2026 to Sun 08 Mar 2026.",
        "",
        "- 25 visitors, up 25%",
    ]
    assert {"1. `Google`: 25 visits, up 25%", "3. `/new`: 4 page views, up from 0"} <= set(lines)


def test_logged_text_stays_text_in_the_summary(write):
    paths = ["/`<b>x</b>`", "/![a](http://evil.test/b)", "/a%0A%23b", "/``*x*", "/ana@example.net"]
    log = write(*(line for n, path in enumerate(paths) for line in reader(f"192.0.2.{n + 1}", pages=[path])))
    text = run("report", log, "--format", "markdown", "--title", "<i>*A*</i> [b](c)\n_d_").stdout
    tokens = [one for block in MarkdownIt().parse(text) for one in block.children or ()]
    assert {one.type for one in tokens} == {"text", "code_inline"}
    assert {*paths[:2], "/a%0A%23b", "/``*x*", "/{email}"} <= {one.content for one in tokens}
    assert tokens[0].content == "<i>*A*</i> [b](c)\\n_d_"


@pytest.mark.parametrize("lines", [[], [hit().partition(' "-"')[0]]], ids=["empty", "without agents"])
def test_a_summary_of_little(write, lines):
    assert "Times are in" in run("report", write(*lines), "--format", "markdown").stdout


def test_a_store_keeps_its_title(write, tmp_path):
    (config := tmp_path / "site.toml").write_text('title = "Café"\nsite = "example.com"', "utf-8")
    config.chmod(0o644)
    logkin.ingest(tmp_path / "store", write(hit()), config=config)
    assert run("report", tmp_path / "store").stdout.startswith("Café\n")


@pytest.mark.parametrize("period", [{}, {"since": "2026-03-05"}])
@pytest.mark.parametrize(("column", "form"), [("host", "json"), ("host", "html"), ("browser", "markdown")])
@pytest.mark.many_cases
def test_each_file_is_the_report_for_its_value(write, tmp_path, column, form, period):
    log, options = write(*traffic(800, days=5)), {"format": form, "log_format": TIMED, **period}
    logkin.report(log, each=column, output=f"{tmp_path}/all/", **options)
    files = sorted(tmp_path.glob("all/*"))
    values = sorted(logkin.count(log, by=column, log_format=TIMED)[column].drop_nulls())
    assert len(files) == len(values) > 1
    for file, value in zip(files, values, strict=True):
        logkin.report(log, where=pl.col(column) == value, output=tmp_path / "one", **options)
        assert file.read_bytes() == (tmp_path / "one").read_bytes()


@pytest.mark.many_cases
def test_only_real_sites_get_a_file_and_it_replaces_the_last(write, tmp_path, engine):
    hosts = {
        "a.example.com": reader(),
        "api.example.com": [hit(url="/api/me", agent="okhttp/4")],
        "192.0.2.80": scanner("203.0.113.7"),
        "random.test": [hit(agent="zgrab/0.x"), hit("192.0.2.3", "/x", status=404)],
    }
    log = write(*(f"{host}:443 {line}" for host, lines in hosts.items() for line in lines))
    (folder := tmp_path / "reports").mkdir()
    for name in ("a.example.com.html", "notes.txt"):
        (folder / name).write_text("old")
    logkin.report(log, each="host", output=f"{folder}/", title="March", **engine)
    assert sorted(one.name for one in folder.iterdir()) == ["a.example.com.html", "api.example.com.html", "notes.txt"]
    assert "<title>March: a.example.com" in (folder / "a.example.com.html").read_text("utf-8")


def test_a_value_cannot_choose_its_place_or_show_a_secret(write, tmp_path):
    paths = ["/../../x", "/a/b", "/a_b", "/A_b", "/ana@example.net", "/" + "x." * 300]
    logkin.report(
        write(*(hit(url=path) for path in paths)), each="path", output=f"{tmp_path}/a/b/c/", format="markdown"
    )
    files = list(tmp_path.rglob("*.md"))
    assert {one.parent for one in files} == {tmp_path / "a/b/c"}
    assert len({one.name.lower() for one in files}) == len(paths) and "ana" not in "".join(one.name for one in files)


@pytest.mark.slow
def test_too_many_files_are_refused(write, tmp_path):
    log = write(*(hit(url=f"/p{n}") for n in range(201)))
    assert "over 200" in run("report", log, "--each", "path", "-o", f"{tmp_path}/all/", status=1).stderr
    assert "no request has a host" in run("report", log, "--each", "host", "-o", f"{tmp_path}/all/", status=1).stderr
    assert "folder" in run("report", log, "--each", "path", status=2).stderr
    for column in ("", "hour"):
        run("report", log, "--each", column, "-o", f"{tmp_path}/all/", status=2)
    assert not (tmp_path / "all").exists()


def test_a_client_whose_site_has_died_gets_a_new_file_and_no_other_clients_name(write, tmp_path):
    lines = {"a.example.com": [*week(0, a=3), *week(1, a=3)], "dead.example.org": week(0, a=3)}
    log = write(*(f"{host}:443 {line}" for host, some in lines.items() for line in some))
    (config := tmp_path / "site.toml").write_text('title = "Alpha Ltd"')
    config.chmod(0o644)
    logkin.report(log, period="2026-W11", each="host", output=f"{tmp_path}/all/", format="markdown", config=config)
    text = (tmp_path / "all/dead.example.org.md").read_text("utf-8")
    assert "0 visitors, down 100%" in text and "Alpha" not in text


MONTHS = {
    "whole": (
        "2026-02-01",
        "2026-03-31",
        "Sun 01 Mar 2026 to Tue 31 Mar 2026, against Sun 01 Feb 2026 to Sat 28 Feb 2026.",
    ),
    "ends early": (
        "2026-02-01",
        "2026-03-10",
        "Sun 01 Mar 2026 00:00 to Tue 10 Mar 2026 10:00, against Sun 01 Feb 2026 00:00 to Tue 10 Feb 2026 10:00.",
    ),
    "ends on the 29th": (
        "2026-02-01",
        "2026-03-29",
        "Sun 01 Mar 2026 00:00 to Sun 29 Mar 2026 10:00, against Sun 01 Feb 2026 to Sat 28 Feb 2026.",
    ),
    "starts a day late": ("2026-02-02", "2026-03-31", "Sun 01 Mar 2026 to Tue 31 Mar 2026."),
    "starts inside": ("2026-03-19", "2026-03-31", "Thu 19 Mar 2026 10:00 to Wed 01 Apr 2026 00:00."),
}


@pytest.mark.parametrize("name", MONTHS)
@pytest.mark.many_cases
def test_the_summary_names_only_the_days_that_the_log_has(write, name):
    first, last, heading = MONTHS[name]
    days = pl.date_range(date.fromisoformat(first), date.fromisoformat(last), eager=True)
    log = write(*(hit(at=f"{day:%d/%b/%Y}:10:00:00 +0000") for day in days))
    line = run("report", log, "--period", "2026-03", "--format", "markdown").stdout.splitlines()[2]
    assert line.removesuffix(" There is no earlier period to compare with.") == heading


def test_a_week_that_is_missing_from_the_input_is_no_growth(write):
    assert "before" not in logkin.report(write(*week(0, a=3), *week(2, a=3)), period="2026-W12")


def test_a_period_without_one_before_says_so(two_weeks):
    assert "No comparison" in run("report", two_weeks, "--period", "2026-W10").stderr
    assert "No comparison" not in run("report", two_weeks, "--period", "2026-W11").stderr


def test_a_summary_says_what_its_reader_could_not_know(write):
    log = write(*(hit("10.0.0.1", at=second, referrer="http://203.0.113.9/") for second in range(3)), name="web.log")
    text = run("report", log, "--period", "2026-03", "--format", "markdown", "--quiet").stdout
    assert text.startswith("# web.log\n")
    assert "no earlier period to compare with" in text and "100% of requests come from a proxy's" in text


def test_each_says_which_requests_are_in_no_file(write, tmp_path):
    logs = write(f"a.example:443 {hit()}"), write(hit(at=5), hit(at=6))
    each = ["report", *logs, "--each", "host", "-o", f"{tmp_path}/all/"]
    assert "No file has the 2 page views without a host" in run(*each).stderr
    assert "None passes the filters" in run(*each, "--period", "2025", status=1).stderr
