import csv
import json
import os
import tempfile
from datetime import date

import openpyxl
import polars as pl
import pytest
from openpyxl.utils.escape import unescape

import logkin
from logkin.files import sheets, workbook
from tests.files.formulas import IN_CSV, hits_with_agents
from tests.logs import START, hit, run

AGENTS = ["=1+1", "@SUM(A1)", "-2+3", "-5", "+x", 'a,"b"', "tab\there\nand\\", "\x1b[31mred", "http://a.test/", "ü"]


@pytest.fixture
def log(write):
    escaped = (agent.encode("unicode_escape").decode().replace('"', '\\"').replace("\\xfc", "ü") for agent in AGENTS)
    return write(*(hit(agent=agent) for agent in escaped))


def written(log, name, **options):
    logkin.clean(log, fields="user_agent,status", output=log.with_name(name), **options)
    return log.with_name(name)


def test_csv_keeps_formulas_inert_unless_raw(log):
    def cells(**options):
        with written(log, "out.csv", **options).open(newline="", encoding="utf-8") as file:
            return [row["user_agent"] for row in csv.DictReader(file)]

    assert cells() == ["'=1+1", "'@SUM(A1)", "'-2+3", "-5", "'+x", *AGENTS[5:]]
    assert cells(raw=True) == AGENTS


@pytest.mark.parametrize("cells", [list(IN_CSV), [cell for cell in IN_CSV if "\n" not in cell]], ids=["all", "joined"])
def test_csv_keeps_formulas_inert_wherever_a_cell_may_start(write, cells):
    with written(write(*hits_with_agents(cells)), "out.csv").open(newline="", encoding="utf-8") as file:
        assert [row["user_agent"] for row in csv.DictReader(file)] == [IN_CSV[cell] for cell in cells]


def test_tsv_escapes_what_would_break_a_row(log):
    assert written(log, "out.tsv", no_header=True).read_text("utf-8").split("\n")[6] == "tab\\there\\nand\\\\\t200"


def test_json_and_parquet_are_verbatim(log, tiny):
    rows = [{"user_agent": agent, "status": 200} for agent in AGENTS]
    assert json.loads(written(log, "out.json").read_bytes()) == rows
    assert [json.loads(line) for line in written(log, "out.jsonl").read_bytes().splitlines()] == rows
    assert pl.read_parquet(written(log, "out.parquet")).to_dicts() == rows


def test_xlsx_has_only_string_cells_for_text(log):
    cells = [row[0] for row in openpyxl.load_workbook(written(log, "out.xlsx")).active.iter_rows(min_row=2)]
    assert {cell.data_type for cell in cells} == {"s"}
    assert [cell.value for cell in cells[:6]] == AGENTS[:6]
    assert not any(cell.hyperlink for cell in cells)


def test_xlsx_holds_each_value_in_a_cell_of_its_type(tmp_path, monkeypatch):
    monkeypatch.setattr(sheets, "ROWS_AT_ONCE", 2)
    texts = [" <a>&amp; ", "<r></r></is></c><c><f>1+1</f></c><c><is><r></r>", "\x1b\r\n_x0041_x0042_"]
    table = {
        "text": texts,
        "whole": [-1, None, 2**40],
        "part": [0.25, 1e-9, float("nan")],
        "flag": [True, False, None],
        "day": [date(2026, 3, 2), None, date(1970, 1, 1)],
        **{f"{{{number}}}": [number] * 3 for number in range(30)},
    }
    with (tmp_path / "o.xlsx").open("wb") as file:
        workbook.write_workbook({"a/<b>": [pl.DataFrame(table)], "A:<b>": [pl.DataFrame({"x": [None]})]}, file)
    book = openpyxl.load_workbook(tmp_path / "o.xlsx")
    assert book.sheetnames == ["a <b>", "Sheet2"]
    found = {name: values for name, *values in book.active.iter_cols(values_only=True)}
    found["text"] = [unescape(text) for text in found["text"]]
    found["day"] = [time and time.date() for time in found["day"]]
    assert found == {**table, "part": [0.25, 1e-9, "#NUM!"]}
    assert (book.active.freeze_panes, book.active["A1"].font.b, book.active["A2"].font.b) == ("A2", True, False)


@pytest.mark.parametrize("job", [logkin.clean, logkin.report])
def test_xlsx_needs_no_temporary_disk(log, tmp_path, monkeypatch, job):
    """So no kill can leave rows there, and it does not matter if it is full."""
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    job(log, output=tmp_path / "o.xlsx")
    assert openpyxl.load_workbook(tmp_path / "o.xlsx").active.max_row > 1


def test_xlsx_on_a_full_disk_is_a_clear_error(log):
    if not os.path.exists("/dev/full"):
        pytest.skip("needs /dev/full")
    assert "No space left" in run("clean", log, "--format", "xlsx", "-o", "/dev/full", status=1).stderr


def test_xlsx_refuses_more_text_than_a_sheet_holds(log, monkeypatch):
    monkeypatch.setattr(workbook, "MAX_SHEET_BYTES", 1500)
    with pytest.raises(logkin.LogkinError, match="at most 2 GB"):
        written(log, "out.xlsx")


def test_xlsx_refuses_more_than_a_sheet_holds(log, monkeypatch):
    monkeypatch.setattr(workbook, "MAX_ROWS", 5)
    with pytest.raises(logkin.LogkinError, match="at most 5 rows"):
        written(log, "out.xlsx")
    assert os.listdir(log.parent) == [log.name]


def test_a_table_is_aligned_and_has_no_control_characters(write):
    log = write(hit(url="/日本", size=1234567), hit(url="/\\x1b[2J", size=5))
    assert run("clean", log, "--fields", "url,bytes", "--format", "table").stdout.splitlines() == [
        "url           bytes",
        "────────  ─────────",
        "/日本     1,234,567",
        "/\\x1b[2J          5",
    ]


def test_a_table_is_aligned_however_its_rows_arrive(write):
    logs = write(hit(url="/"), name="a.log"), write(hit(url="/a-long-path"), hit(url="/longer-than-that"), name="b.log")
    for command in (
        ["clean", "--fields", "url,status"],
        ["sql", "SELECT url, COUNT(*) FROM hits GROUP BY url LIMIT 3"],
    ):
        lines = run(*command, *logs, "--format", "table").stdout.splitlines()
        assert (len(lines), len({len(line) for line in lines})) == (5, 1)


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("o.json", lambda path: json.loads(path.read_bytes())),
        ("o.csv", pl.read_csv),
        ("o.parquet", pl.read_parquet),
        ("o.xlsx", lambda path: list(openpyxl.load_workbook(path).active.values)[1:]),
    ],
)
@pytest.mark.parametrize("lines", [0, 500])
def test_any_number_of_blocks_makes_one_file(write, tiny, name, read, lines):
    assert len(read(written(write(*[hit()] * lines), name))) == lines


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ([], "2026-03-02T10:00:00+00:00"),
        (["--tz", "+05:30"], "2026-03-02T15:30:00+05:30"),
        (["--tz", "America/New_York"], "2026-03-02T05:00:00-05:00"),
        (
            ["--tz", "+05:30", "--time-format", "%d/%b/%Y:%H:%M:%S %z %s"],
            f"02/Mar/2026:15:30:00 +0530 {START.timestamp():.0f}",
        ),
    ],
)
@pytest.mark.many_cases
def test_times_are_written_in_the_zone(write, options, expected):
    assert run("clean", write(hit()), "--fields", "time", "--no-header", *options).stdout == expected + "\n"


def test_a_job_folder_is_replaced_only_on_request_and_only_if_it_is_ours(write, tmp_path):
    log, folder = write(hit()), tmp_path / "out"
    arguments = ("clean", log, "--fields", "ip,referrer", "-o", f"{folder}/")
    run(*arguments)
    assert {path.name: path.read_text() for path in folder.iterdir()} == {
        "part-00000": "192.0.2.1\t-\n",
        "_SUCCESS": "",
    }
    assert "--overwrite" in run(*arguments, status=1).stderr
    run(*arguments, "--overwrite", "--format", "csv")
    assert (folder / "part-00000").read_text() == "192.0.2.1,-\n"
    (folder / "notes.txt").write_text("mine")
    assert "notes.txt" in run(*arguments, "--overwrite", status=1).stderr
    assert sorted(os.listdir(tmp_path)) == ["0.log", "out"]


@pytest.mark.parametrize("option", ["output", "rejects"])
def test_an_input_is_never_replaced(write, tmp_path, option):
    log = write(hit(), name="in.csv")
    (tmp_path / "link.csv").symlink_to(log)
    with pytest.raises(logkin.LogkinError, match="is an input"):
        logkin.clean(log, **{option: tmp_path / "link.csv"})
    assert log.read_text() == hit() + "\n"


def test_a_failed_run_leaves_the_old_file_and_a_good_one_keeps_its_mode(write, tiny):
    old = write("old", name="out.csv")
    old.chmod(0o600)
    with pytest.raises(logkin.LogkinError):
        logkin.clean(write(*[hit()] * 900, "bad"), output=old, strict=True)
    assert old.read_text() == "old\n"
    logkin.clean(write(hit()), output=old)
    assert old.stat().st_mode & 0o777 == 0o600


def test_a_table_groups_the_digits_of_integers(write):
    numbers = [0, -999, 999, 1000, -1000, -123456, 1234567, -(2**63) + 1]
    query = " UNION ALL ".join(f"SELECT CAST({number} AS BIGINT) AS n FROM hits" for number in numbers)
    lines = run("sql", query, write(hit()), "--format", "table", "--no-header").stdout.split()
    assert lines == [f"{number:,}" for number in sorted(numbers)]
