import json
import zipfile

import polars as pl
import pytest

import logkin
from logkin.columns import PUBLIC
from tests.logs import FIREFOX, hit, run

TOKEN = "zx8kq2lmp0vr7tyw3nbc5dfg"
SECRETS = ["203.0.113.77", "203.0.113.78", "2001:db8:1:2::99", "hunter2", "ana.lee", "203-0-113-77", TOKEN]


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
        hit("203.0.113.78", f"/leave/ana.lee@a.test/{TOKEN}?utm_source=ana.lee%40a.test&utm_campaign={TOKEN}"),
        hit("203.0.113.78", "/a&token=hunter2", user="ana.lee@a.test", agent=f"{TOKEN} (ana.lee@a.test)"),
        hit("203.0.113.78", "/a%3Ftoken=hunter2", referrer="http://ec2-203-0-113-77.a.test/;sid=hunter2"),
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
            ",".join(name for name in PUBLIC if name not in ("city", "asn", "is_disallowed")) + ",http_x_forwarded_for",
            "--goal=a=/*",
        ],
        ["count", "--by", "ip,peer_ip,url,referrer,remote_user,query"],
        ["kpi"],
        ["report", "--panel", "url"],
        ["sql", "SELECT * FROM hits"],
    ],
    ids=lambda command: command[0],
)
@pytest.mark.many_cases
def test_anonymize_leaves_no_secret_in_anything_written(log, tmp_path, command):
    arguments = (*command, log, "--rejects", tmp_path / "rejects.csv")
    assert leaks(run(*arguments).stdout)
    done = run(*arguments, "--anonymize")
    assert leaks(done.stdout, done.stderr, tmp_path / "rejects.csv") == []


@pytest.mark.filterwarnings("ignore::logkin.LogkinWarning")
def test_addresses_are_counted_before_they_are_masked(log):
    assert logkin.count(log, by="ip", metrics="ips", anonymize=True).rows() == [("203.0.113.0", 2), ("2001:db8:1::", 1)]


@pytest.mark.parametrize("name", ["r.html", "r.json", "r.xlsx"])
@pytest.mark.slow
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


@pytest.mark.parametrize("name", ["r.html", "r.json", "r.xlsx"])
@pytest.mark.many_cases
def test_show_ips_keeps_addresses_but_no_email_or_token(write, tmp_path, name):
    secret = f"ana.lee@a.test/{TOKEN}"
    line = hit("203.0.113.77", f"/203.0.113.78/{secret};sid=hunter2", agent=secret, user="ana.lee@a.test")
    log = write(f'{line} "{secret}"', name="ana.lee@a.test.log")
    panels = "url,query,user_agent,remote_user,http_x_note"
    layout = '%h %l %u %t "%r" %>s %b "%{Referer}i" "%{User-Agent}i" "%{X-Note}i"'
    options = ("--log-format", layout, "--panel", panels, "--where", f"path <> '{secret}'")
    run("report", log, "-o", tmp_path / name, "--show-ips", *options)
    assert leaks(tmp_path / name) == ["203.0.113.77", "203.0.113.78"]


def test_a_report_masks_the_names_of_its_inputs(write, tmp_path):
    logkin.report(write(hit(), name="web-203.0.113.77.log"), output=tmp_path / "r.json")
    assert json.loads((tmp_path / "r.json").read_bytes())["about"]["inputs"] == ["web-203.0.113.0.log"]


@pytest.mark.filterwarnings("ignore::logkin.LogkinWarning")
def test_an_anonymized_store_keeps_campaigns_feeds_and_bots(write, tmp_path):
    fields = "channel,source,utm_medium,utm_campaign,kind,route,is_bot"
    cases = {
        "/?key=hunter2&utm_source=news&utm_medium=e+mail": ("campaign", "news", "e mail", None, "page", "/"),
        "/?a=1&amp;utm_campaign=50%25+%26+%2B%23ü": ("campaign", None, None, "50% & +#ü", "page", "/"),
        "/?utm_source=ana.lee%40mail.claude.ai": ("campaign", "{email}", None, None, "page", "/"),
        "/?utm_source=%3Fkey=hunter2": ("campaign", "{id}", None, None, "page", "/"),
        "/?utm_source=chatgpt.com": ("AI assistant", "ChatGPT", None, None, "page", "/"),
        "/?utm_term=hunter2": ("direct", None, None, None, "page", "/"),
        "/?key=hunter2&feed=hunter2": ("direct", None, None, None, "feed", "/"),
        "/?format=rss&utm_medium=feed": ("campaign", None, "feed", None, "feed", "/"),
        f"/{TOKEN}/ana.lee@a.test.png": ("direct", None, None, None, "asset", "/{id}/{email}.png"),
    }
    log = write(*(hit(url=url, at=at, agent=f"{FIREFOX} ana.lee@a.test") for at, url in enumerate(cases)))
    logkin.ingest(tmp_path / "store", log, anonymize=True)
    expected = [(*row, True) for row in cases.values()]
    assert logkin.clean(log, fields=fields, anonymize=True).rows() == expected
    assert logkin.clean(tmp_path / "store", fields=fields).rows() == expected
    assert leaks(pl.read_parquet(tmp_path / "store" / "hits").write_csv()) == []
