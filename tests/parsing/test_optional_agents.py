"""Formats in which a server may log no agents, and files whose first lines have none."""

import json
import re

import pytest

import logkin
from tests.conduct.clients import ADDRESS, readers, scanner
from tests.logs import hit

COMBINED = re.compile(r'(\S+) - - \[(.*?)\] "(.*?)" (\d+) (\d+) "(.*?)" "(.*?)"')
KEYS = ("remote_addr", "time_local", "request", "status", "body_bytes_sent", "http_referer", "http_user_agent")
CHECKS = [hit(ip="10.0.0.1", url="/", at=second, agent="-") for second in range(300)]  # well over 8 KB


def as_json(line, missing):
    record = dict(zip(KEYS, COMBINED.fullmatch(line).groups(), strict=True))
    return json.dumps({key: missing if value == "-" else value for key, value in record.items()})


def in_docker(line):
    record = {"log": line + "\n", "stream": "stdout", "time": "2026-03-02T10:00:00.000000000Z"}
    return json.dumps(record, separators=(",", ":"))


def verdicts(log, **options):
    return logkin.count(log, by="ip,bot_reason", metrics="requests,page_views", **options).sort("ip", "bot_reason")


@pytest.mark.parametrize("wrap", [str, in_docker])
@pytest.mark.parametrize("missing", ["", "-"])
@pytest.mark.many_cases
def test_json_that_opens_with_health_checks_is_judged_as_the_combined_log_is(write, missing, wrap):
    lines = [*CHECKS, *readers(), *scanner()]
    expected = verdicts(write(*lines))
    assert expected.filter(ip="10.0.0.1").rows() == [("10.0.0.1", "agent", 300, 0)]
    assert verdicts(write(*(wrap(as_json(line, missing)) for line in lines))).equals(expected)


@pytest.mark.parametrize(
    "rewrite",
    [
        pytest.param(lambda line: f'{line} 7 "shop" "http://10.1.0.7:80" 3ms', id="traefik"),
        pytest.param(lambda line: as_json(line, None), id="json with nulls"),
    ],
)
def test_conduct_is_judged_from_where_a_log_begins_to_have_agents(write, rewrite):
    lines = [*CHECKS, *readers(), *scanner()]
    with_agents = {"where": "user_agent IS NOT NULL"}
    expected = verdicts(write(*lines), **with_agents)
    assert expected.filter(ip=ADDRESS)["bot_reason"].to_list() == ["scanner"]
    log = write(*map(rewrite, lines))
    assert verdicts(log, **with_agents).equals(expected)
    assert logkin.count(log, by="logs_agent", metrics="requests").sort("logs_agent").rows() == [
        (False, len(CHECKS)),
        (True, len(lines) - len(CHECKS)),
    ]


@pytest.mark.parametrize("more", ["", ', "shipper": {"agent": "vector"}'])
def test_json_whose_agents_are_all_null_has_no_bots(write, more):
    log = write(*(as_json(line, None).removesuffix("}") + more + "}" for line in CHECKS))
    assert logkin.count(log, metrics="bot_requests,page_views", log_format="json").row(0) == (None, 300)


def without_missing_keys(line):
    return json.dumps({key: value for key, value in json.loads(as_json(line, None)).items() if value})


@pytest.mark.parametrize("rewrite", [without_missing_keys, lambda line: in_docker(as_json(line, None))])
@pytest.mark.many_cases
def test_a_line_without_an_agent_is_a_bots_after_the_first_agent(write, engine, rewrite):
    later = [hit(ip="192.0.2.9", at=500 + second, agent="-") for second in range(400)]
    log = write(*map(rewrite, [*CHECKS, hit(ip="192.0.2.1", at=400), *later]))
    rows = logkin.count(log, by="ip,is_bot", metrics="requests", **engine).sort("ip").rows()
    assert rows == [("10.0.0.1", False, 300), ("192.0.2.1", False, 1), ("192.0.2.9", True, 400)]


def test_a_store_remembers_that_a_growing_log_has_begun_to_have_agents(write, tmp_path):
    log = write(*map(without_missing_keys, [*CHECKS, hit(at=400), *CHECKS * 40]))
    logkin.ingest(tmp_path / "store", log)
    with log.open("a") as file:
        file.write(without_missing_keys(hit(ip="192.0.2.9", at=500, agent="-")) + "\n")
    logkin.ingest(tmp_path / "store", log)
    assert logkin.clean(tmp_path / "store", fields="is_bot", where="ip = '192.0.2.9'").item() is True
