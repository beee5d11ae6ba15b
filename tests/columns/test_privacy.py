import zipfile

import pytest

import logkin
from logkin.columns import PUBLIC
from tests.logs import hit, run

SECRETS = ["203.0.113.77", "203.0.113.78", "2001:db8:1:2::99", "hunter2", "ana.lee"]


@pytest.fixture
def log(write):
    lines = [
        hit("203.0.113.77", "/a?token=hunter2", user="ana.lee", referrer="https://ana.lee@a.test/x?q=hunter2"),
        hit(
            "203.0.113.78",
            "/whois/203.0.113.78",
            status=500,
            referrer="http://203.0.113.77/",
            agent="Jetpack; from 203.0.113.77",
        ),
        hit("2001:db8:1:2::99", "/ip/2001:db8:1:2::99#hunter2"),
        hit("10.0.0.1", "/a;jsessionid=hunter2"),
    ]
    return write(*(f'{line} "203.0.113.77"' for line in lines), "broken 203.0.113.77 hunter2")


def leaks(*outputs):
    texts = []
    for output in outputs:
        if not isinstance(output, str) and zipfile.is_zipfile(output):
            with zipfile.ZipFile(output) as book:
                texts += [book.read(name).decode() for name in book.namelist()]
        else:
            texts.append(output if isinstance(output, str) else output.read_text("utf-8"))
    return [secret for secret in SECRETS if secret in "".join(texts)]


@pytest.mark.parametrize(
    "command",
    [
        [
            "clean",
            "--fields",
            ",".join(name for name in PUBLIC if name not in ("country", "city", "asn")) + ",http_x_forwarded_for",
        ],
        ["count", "--by", "ip,peer_ip,url,referrer,remote_user,query"],
        ["kpi"],
        ["report", "--panel", "url"],
        ["sql", "SELECT * FROM hits"],
    ],
    ids=lambda command: command[0],
)
def test_anonymize_leaves_no_secret_in_anything_written(log, tmp_path, command):
    arguments = (*command, log, "--rejects", tmp_path / "rejects.csv")
    assert leaks(run(*arguments).stdout)
    done = run(*arguments, "--anonymize")
    assert leaks(done.stdout, done.stderr, tmp_path / "rejects.csv") == []


@pytest.mark.filterwarnings("ignore::logkin.LogkinWarning")
def test_addresses_are_counted_before_they_are_masked(log):
    assert logkin.count(log, by="ip", metrics="ips", anonymize=True).rows() == [("203.0.113.0", 2), ("2001:db8:1::", 1)]


@pytest.mark.parametrize("name", ["r.html", "r.json", "r.xlsx"])
def test_a_report_file_holds_no_address_or_query_unless_asked(log, tmp_path, name):
    panels = (
        "--panel",
        "url,referrer,peer_ip,user_agent,query,http_x_forwarded_for",
        "--where",
        "ip <> '203.0.113.78x'",
    )
    run("report", log, "-o", tmp_path / name, *panels)
    assert leaks(tmp_path / name) == []
    run("report", log, "-o", tmp_path / name, "--show-ips")
    assert "203.0.113.77" in leaks(tmp_path / name)
