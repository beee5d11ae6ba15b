"""A filtered report holds nothing that only the other requests show."""

import zipfile

import pytest

import logkin
from tests.conduct.clients import reader
from tests.logs import hit

FILTERS = [
    {"where": "host = 'acme-law.com'"},
    {"where": "host <> 'rival-firm.org'"},
    {"exclude": "host=rival-firm.org"},
    {"exclude": "host=rival-firm.org", "site": ["acme-law.com", "rival-firm.org"]},
    {"since": "2026-03-03"},
]


@pytest.fixture
def logs(write, tmp_path):
    write(*(f"acme-law.com:443 {hit(at=86400 + second)}" for second in range(3)), name="logs/acme-law.log")
    write(*[f"rival-firm.org:443 {hit(ip='10.0.0.1')}"] * 7654, name="logs/rival-firm.log")
    write("not a log", name="logs/rival-notes.txt")
    return tmp_path / "logs"


@pytest.mark.filterwarnings("ignore:skipped")
@pytest.mark.parametrize("form", ["html", "json", "xlsx", "table"])
@pytest.mark.parametrize("options", FILTERS, ids=str)
@pytest.mark.many_cases
def test_nothing_of_the_other_hosts_is_in_it(logs, tmp_path, form, options):
    logkin.report(logs, output=(file := tmp_path / "report"), format=form, show_ips=True, **options)
    if form == "xlsx":
        with zipfile.ZipFile(file) as workbook:
            text = b"".join(map(workbook.read, workbook.namelist())).decode()
    else:
        text = file.read_text("utf-8")
    assert "acme-law.com" in text
    assert [word for word in ("rival", "7,657", "7657", "100% of requests") if word in text] == []


def test_without_hosts_the_site_is_named_by_the_chosen_requests(write):
    rival = (line.replace("example.com", "rival-firm.org") for line in reader("192.0.2.7"))
    text = str(logkin.report(write(*reader(), *rival), exclude="ip=192.0.2.7"))
    assert ("example.com" in text, "rival" in text, "(filtered)" in text) == (True, False, True)


def test_the_page_says_that_it_is_filtered_and_has_the_bounce_rate_of_count(show, write):
    visits = [["/a"], ["/a", "/b"], ["/b", "/a"], ["/b", "/a"]]
    log = write(*(line for n, pages in enumerate(visits, 1) for line in reader(f"192.0.2.{n}", pages=pages)))
    page = show(log, where="path = '/a'")
    assert "filtered" in page.inner_text(".heading")
    assert page.inner_text("#metric-bounce_rate strong") == "50%"
