from itertools import product
from random import Random

import pytest

import logkin
from tests.conduct.clients import CHROME, GOOGLE, SITE, reader
from tests.logs import IPHONE, TIMED, hit, run, traffic
from tests.metrics import reference
from tests.metrics.test_metrics import FIELDS

OF_VISITS = ["entry_path", "exit_path", "previous_path", "next_path"]


@pytest.mark.many_cases
def test_the_columns_of_visits_follow_their_definitions(write, engine):
    log = write(*traffic(2500))
    reference.mark(hits := logkin.clean(log, fields=FIELDS, log_format=TIMED).to_dicts())
    rows = logkin.clean(log, fields=["visit", *OF_VISITS], log_format=TIMED, **engine)
    assert rows.drop("visit").rows() == [tuple(map(hit.get, OF_VISITS)) for hit in hits]
    pairs = set(zip(rows["visit"], (hit.get("visit") for hit in hits), strict=True))
    assert len(pairs) == rows["visit"].n_unique() == len({hit.get("visit") for hit in hits}) > 100


def test_a_visits_id_does_not_come_from_its_address(write):
    def ids(*addresses):
        return logkin.clean(write(*map(hit, addresses)), fields="visit")["visit"].to_list()

    assert ids("192.0.2.1", "192.0.2.2", "192.0.2.1") == ids("192.0.2.9", "192.0.2.8", "192.0.2.9") == [1, 2, 1]


@pytest.fixture
def shop(write):
    def post(ip, at):
        return hit(ip, "/signup", at, 302, referrer=SITE + "/pricing", agent=CHROME, method="POST")

    return write(
        *reader("192.0.2.1", pages=["/", "/pricing", "/docs"]),
        post("192.0.2.1", 300),
        *reader("192.0.2.2", pages=["/pricing", "/docs"], referrer="https://t.co/x"),
        post("192.0.2.2", 300),
        *reader("192.0.2.3", pages=["/pricing"]),
        post("192.0.2.3", 1801),  # too late for the visit
        *reader("192.0.2.4", IPHONE, pages=["/docs", "/pricing?for=ana@example.net"], referrer=GOOGLE),
    )


def test_where_people_went_next(shop):
    rows = logkin.count(shop, by="next_path", metrics="visits", where="path = '/pricing'", sort="next_path").rows()
    assert rows == [("/docs", 2), (None, 2)]


def test_a_forms_senders_by_source(shop):
    rows = logkin.count(shop, by="entry_source,entry_channel", metrics="visitors,visits", where="method = 'POST'")
    assert rows.rows() == [("Google", "search", 1, 1), ("X", "social", 1, 1), (None, None, 1, 0)]


def test_a_column_of_visits_goes_wherever_a_column_does(shop):
    assert logkin.count(shop, metrics="visits", exclude="entry_path=/pri*").item() == 2
    assert logkin.sql("SELECT COUNT(DISTINCT visit) FROM hits WHERE exit_path = '/docs'", shop).item() == 2
    assert logkin.report(shop, panel="entry_source")["by_entry_source"]["entry_source"][0] == "Google"


def test_the_columns_of_visits_are_masked(write):
    log = write(hit(url="/to/ana@example.net?utm_source=ana@example.net"), hit(url="/to/ana@example.net", at=1))
    rows = logkin.clean(log, fields=[*OF_VISITS, "entry_source", "readable_path"], anonymize=True)
    assert {value for row in rows.rows() for value in row} == {None, "/to/{email}", "{email}"}


def test_a_funnel(shop, engine):
    rows = logkin.funnel(shop, step=["/pricing", "/doc*", "method = 'POST'", "/none"], **engine).rows()
    assert rows == [("/pricing", 4, 1, 1), ("/doc*", 2, 0.5, 0.5), ("method = 'POST'", 2, 1, 0.5), ("/none", 0, 0, 0)]


def test_a_funnel_by_a_column_is_drawn_as_bars(shop):
    rows = logkin.funnel(shop, step=["/pricing", "/docs"], by="device")
    assert rows[:, :3].rows() == [
        ("desktop", "/pricing", 3),
        ("desktop", "/docs", 2),
        ("mobile", "/pricing", 1),
        ("mobile", "/docs", 0),
    ]
    lines = run("funnel", shop, "--step", "/pricing", "--step", "/docs", "--format", "table").stdout.splitlines()
    assert lines[1].count("█") // 2 == lines[2].count("█") > 10
    assert lines[2].split()[-3:] == ["2", "50.0%", "50.0%"]


def test_steps_are_tested_before_they_are_masked(shop):
    assert logkin.funnel(shop, step="*?for=ana@*", anonymize=True)["visits"].item() == 1


def test_a_wrong_step_is_wrong_usage(shop):
    assert "no path and no condition" in run("funnel", shop, "--step", "pricing", status=2).stderr


def test_funnels_on_random_visits_are_subsequences(write):
    random = Random(1)
    walks = [random.choices(["/a", "/b", "/c"], k=random.randrange(1, 7)) for _ in range(60)]
    log = write(*(hit(f"192.0.2.{n}", url, at // 2) for n, walk in enumerate(walks, 1) for at, url in enumerate(walk)))

    def takes(walk, steps):
        rest = iter(walk)
        return all(step in rest for step in steps)

    for steps in product(["/a", "/b"], repeat=3):
        expected = [sum(takes(walk, steps[:count]) for walk in walks) for count in (1, 2, 3)]
        assert logkin.funnel(log, step=steps)["visits"].to_list() == expected


def test_a_post_comes_before_the_page_that_answers_it(write):
    log = write(hit(url="/form"), hit(url="/send", at=9, method="POST"), hit(url="/thanks", at=9))
    assert logkin.clean(log, fields="previous_path,next_path").row(1) == ("/form", "/thanks")


def test_visits_of_partitions_without_page_views(write, tiny):
    log = write(*(hit(f"192.0.2.{n % 200 + 1}", at=n, agent="curl/8") for n in range(8000)))
    assert logkin.count(log, by="visit", metrics="requests").rows() == [(None, 8000)]
