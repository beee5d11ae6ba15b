import json

import openpyxl
import pytest
from rich.cells import cell_len

import logkin
from logkin.reports.panels import PANELS
from tests.conduct.clients import reader, scanner
from tests.logs import TIMED, hit, run, traffic
from tests.reports.conditions import WHERE


@pytest.mark.parametrize("anonymize", [False, True])
@pytest.mark.slow
def test_every_panel_holds_the_figures_of_count(write, anonymize):
    log = write(
        *traffic(3000),
        *(
            f"a.test {hit(ip, '/?utm_campaign=x', agent=agent)} 5"
            for ip, agent in [("20.171.207.1", "GPTBot/1.2"), ("192.0.2.1", "Mozilla/5.0 (X11) Gecko")]
        ),
        *(f"www.example.com {line} 9" for line in scanner()),
        f"www.example.com {hit(url='/?s=oak')} 5",
        f"www.example.com {hit(referrer='https://www.bing.com/search?q=pine')} 5",
        *(
            f"www.example.com {line} 5"
            for line in reader("1.0.16.1", pages=["/", "/a.pdf"], referrer="https://chatgpt.com/")
        ),
    )
    tables = logkin.report(log, log_format=TIMED, anonymize=anonymize, goal="post=/post/*")
    assert set(PANELS) - set(tables) == {"cities", "networks"} | (
        {"search_terms", "site_search"} if anonymize else set()
    )
    for name in set(PANELS) & set(tables) - {"slow_routes", "probes"}:
        panel = PANELS[name]
        left_out = [
            "disallowed",
            *(() if name in ("goals", "sources") else ["conversions"]),
        ]  # only by first page views
        counted = logkin.count(
            log,
            by=panel.by,
            metrics=[metric for metric in panel.metrics if metric not in left_out],
            sort=panel.metrics[0],
            where=WHERE.get(name),
            limit=100,
            goal="post=/post/*",
            anonymize=anonymize,
            log_format=TIMED,
        )
        assert tables[name][:, : counted.width].rows() == [row for row in counted.rows() if row[len(panel.by)]], name
    slow = logkin.count(log, by="route", metrics=PANELS["slow_routes"].metrics, sort="p95_ms", log_format=TIMED)
    assert tables["slow_routes"].rows() == sorted(slow.rows(), key=lambda row: row[-1] < 5)
    probes = PANELS["probes"]
    counted = logkin.count(
        log, by=probes.by, metrics=probes.metrics, sort="requests", where=WHERE["probes"], log_format=TIMED
    )
    assert tables["probes"].rows() == sorted(counted.rows(), key=lambda row: row[0] != 200)
    options = {"log_format": TIMED, "goal": "post=/post/*"}
    assert tables["totals"].rows() == logkin.count(log, metrics=tables["totals"].columns, **options).rows()
    for name, by in {"days": "day", "hours": "hour", "months": "month", "heat_map": "weekday,hour_of_day"}.items():
        metrics = tables[name].columns[by.count(",") + 1 :]
        assert tables[name].rows() == logkin.count(log, by=by, metrics=metrics, **options).rows()


@pytest.mark.parametrize("name", ["r.html", "r.json"])
@pytest.mark.many_cases
def test_engines_write_the_same_report(write, tmp_path, engine, name):
    log = write(*traffic(1500))
    logkin.report(log, log_format=TIMED, output=tmp_path / name, **engine)
    run("report", log, "--log-format", TIMED, "-o", tmp_path / f"whole-{name}")
    assert (tmp_path / name).read_bytes() == (tmp_path / f"whole-{name}").read_bytes()


def test_json_and_xlsx_have_the_same_panels_and_say_what_was_read(write, tmp_path):
    write(hit(url="/a"), "bad", "", name="logs/access.log")
    write("no log", name="logs/error.log")
    for name in ("r.json", "r.xlsx"):
        run("report", tmp_path / "logs", "-o", tmp_path / name, "--panel", "protocol")
    report, book = json.loads((tmp_path / "r.json").read_bytes()), openpyxl.load_workbook(tmp_path / "r.xlsx")
    assert set(book.sheetnames) == set(report)
    assert list(book["pages"].values) == [("path", "page_views", "visitors", "ips"), ("/a", 1, 1, 1)]
    assert report["by_protocol"] == [{"protocol": "HTTP/1.1", "requests": 1, "visitors": 1, "bytes": 100}]
    about = [
        report["about"][key]
        for key in ("inputs", "skipped", "formats", "zone", "lines_read", "lines_kept", "lines_rejected")
    ]
    assert about == [["access.log"], ["error.log"], ["combined"], "UTC", 3, 1, 1]


@pytest.mark.parametrize("days", [1, 20, 200, 900])
@pytest.mark.many_cases
def test_the_terminal_report_fits_80_columns_and_is_inert(write, days):
    hostile = [f"a.test {hit(url='/' + '日本' * 60)} 1", "a.test " + hit(url="/\\x1b[2J[bold]") + " 1"] * 99
    shown = run("report", write(*traffic(500, days=days), *hostile), "--tz", "+05:30").stdout
    assert max(map(cell_len, shown.splitlines())) <= 80
    assert "\x1b" not in shown
    assert "/\\x1b[2J[bold]" in shown
    assert "698 kept" in shown


def test_a_report_beside_its_logs_can_be_made_again(write, tmp_path):
    write(hit())
    for _ in range(2):
        run("report", tmp_path, "-o", tmp_path / "report.html")
    assert "1 kept" in (tmp_path / "report.html").read_text("utf-8")


def test_a_page_of_a_log_whose_clock_changes(write, tmp_path):
    log = write(hit(at="25/Oct/2026:01:00:00 +0200"), hit(at="25/Oct/2026:05:00:00 +0100"))
    logkin.report(log, output=tmp_path / "report.html", panel="hour")
    assert "2026-10-25T05:00:00+01:00" in (tmp_path / "report.html").read_text("utf-8")
