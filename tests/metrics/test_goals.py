"""Goals, conversions and their rate."""

import json
from collections import defaultdict

import pytest

import logkin
from tests.logs import GOOGLEBOT, TIMED, hit, run, traffic

GOALS = ["signup=POST /signup", "order=/thanks/*", "never=/never"]
GOOGLE = "https://www.google.com/"


def shop():
    """Four visits. The first signs up and orders, the second signs up twice, and the third fails to."""
    post = {"url": "/signup", "method": "POST"}
    return [
        hit("192.0.2.1", "/", 0, referrer=GOOGLE),
        hit("192.0.2.1", at=10, status=302, **post),
        hit("192.0.2.1", "/thanks/1", 20),
        hit("192.0.2.1", "/thanks/1", 30),
        hit("192.0.2.2", "/signup", 0, referrer=GOOGLE),
        hit("192.0.2.2", at=10, **post),
        hit("192.0.2.2", at=15, **post),
        hit("192.0.2.3", "/signup", 0, referrer=GOOGLE),
        hit("192.0.2.3", at=10, status=422, **post),
        hit("192.0.2.4", "/", 0),
        hit("192.0.2.4", "/thanks/logo.png", 1),
        hit("192.0.2.9", at=10, agent=GOOGLEBOT, **post),
    ]


@pytest.mark.many_cases
def test_a_visit_converts_once_and_bots_failures_and_assets_do_not(write, engine):
    def counted(**options):
        return logkin.count(log, goal=GOALS, metrics="conversions,conversion_rate", **options, **engine).rows()

    log = write(*shop())
    assert counted() == [(2, 0.5)]
    assert counted(by="goal", sort="goal") == [("order", 1, 0.25), ("signup", 2, 0.5), (None, 2, 0.5)]
    assert counted(by="entry_source", where="is_page_view") == [("Google", 2, 2 / 3), ("Direct", 0, 0)]
    assert counted(by="goal,entry_source", sort="conversion_rate", limit=1) == [("signup", "Google", 2, 2 / 3)]


def test_a_request_has_its_first_goal_and_a_name_may_have_two_steps(write):
    goals = ["b=/thanks/*", "a=post /signup", "b=status = 304", "c=/thanks/1"]
    log = write(*shop()[:3], hit("192.0.2.4", "/", status=304), shop()[-1])
    assert logkin.clean(log, fields="goal,visit_goals", goal=goals).rows() == [
        (None, "b,a,c"),
        ("a", "b,a,c"),
        ("b", "b,a,c"),
        ("b", "b"),
        (None, None),
    ]


def test_a_funnel_takes_a_method_too(write):
    assert logkin.funnel(write(*shop()), step=["/signup", "POST /signup"])["visits"].to_list() == [3, 1]


@pytest.mark.parametrize("choice", [{}, {"since": "2026-03-03T05:00"}, {"where": "host = 'shop.example.com'"}])
@pytest.mark.many_cases
def test_a_store_with_its_own_goals_equals_the_definition(write, tmp_path, choice):
    log, goals = write(*traffic(4000)), ["post=/post/1*", "slow=duration_ms > 3000"]
    (tmp_path / "site.toml").write_text(f"goal = {json.dumps(goals)}")
    (tmp_path / "site.toml").chmod(0o644)
    logkin.ingest(tmp_path / "store", log, log_format=TIMED, config=tmp_path / "site.toml")
    visits = defaultdict(set)
    for one in logkin.clean(log, fields="visit,path,status,duration_ms,is_bot", log_format=TIMED, **choice).to_dicts():
        if one["visit"] and not one["is_bot"]:
            is_post = one["path"].startswith("/post/1") and one["status"] < 400
            visits["slow at all" if one["duration_ms"] > 3000 else None].add(one["visit"])
            visits["post" if is_post else "slow" if one["duration_ms"] > 3000 else None].add(one["visit"])
    everyone = len(set().union(*visits.values()))
    expected = [(name, len(visits[name]), pytest.approx(len(visits[name]) / everyone)) for name in ("post", "slow")]
    for source, options in [(tmp_path / "store", {}), (log, {"goal": goals, "log_format": TIMED})]:
        counted = logkin.count(
            source, by="goal", metrics="conversions,conversion_rate", sort="goal", **choice, **options
        )
        assert counted.rows()[:2] == expected
        panel = logkin.report(source, **choice, **options)["goals"]
        assert sorted(panel[:, :2].rows()) == [("post", len(visits["post"])), ("slow", len(visits["slow at all"]))]


def test_every_form_of_the_report_has_the_goals(write, tmp_path):
    log, options = write(*shop()), [word for goal in GOALS for word in ("--goal", goal)]
    tables = logkin.report(log, goal=GOALS)
    assert tables["totals"].select("conversions", "conversion_rate").row(0) == (2, 0.5)
    assert tables["goals"].rows() == [("signup", 2, 0.5), ("order", 1, 0.25), ("never", 0, 0)]
    assert tables["entry_pages"].select("path", "conversions", "conversion_rate").rows() == [
        ("/", 1, 0.5),
        ("/signup", 1, 0.5),
    ]
    lines = [line.replace("█", "").split() for line in run("report", log, *options).stdout.splitlines()]
    assert ["never", "0", "0.0%"] in lines and ["Google", "3", "2", "2", "66.7%"] in lines
    summary = run("report", log, *options, "--format", "markdown").stdout
    assert "- 2 conversions (50.0% of visits)" in summary and "`order`: 1 conversion (25.0% of visits)" in summary
    assert "conversion" not in run("report", log).stdout


@pytest.mark.many_cases
def test_the_panel_counts_a_visit_under_each_of_its_goals_whichever_of_its_requests_are_chosen(write, engine):
    def panel(**options):
        return logkin.report(log, goal=["form=/signup", *GOALS], **options, **engine)["goals"][:, :2].rows()

    log = write(*shop())
    assert panel() == [("form", 3), ("signup", 2), ("order", 1), ("never", 0)]
    assert panel(where="path = '/'") == [("form", 1), ("order", 1), ("signup", 1)]
    assert panel(where="channel = 'search'") == [("form", 3), ("signup", 2), ("order", 1)]


def test_a_clients_report_names_no_goal_of_another(write):
    assert logkin.report(write(*shop()), goal=GOALS, where="ip = '192.0.2.2'")["goals"]["goal"].to_list() == ["signup"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"metrics": "conversions"}, "needs a goal"),
        ({"by": "goal"}, "needs a goal"),
        ({"goal": "/signup"}, "NAME=STEP"),
        ({"goal": "/a?b=c"}, "NAME=STEP"),
        ({"goal": "a=signup"}, "no path and no condition"),
        ({"goal": "a=POST https://example.com/signup"}, "only the path"),
        ({"goal": "a=goal = 'a'"}, "goal"),
        ({"goal": "a=city = 'Oslo'"}, "--geoip"),
        ({"goal": [f"g{n}=/" for n in range(51)]}, "at most 50"),
    ],
)
def test_a_wrong_goal_is_refused(write, options, words):
    with pytest.raises(logkin.UsageError, match=words):
        logkin.count(write(hit()), **options)
