"""A script's calls are no page views, whatever their paths look like."""

from random import Random

import pytest

import logkin
from tests.conduct.clients import ADDRESS, CHROME, SITE, reader, readers
from tests.logs import hit


def call(url, at, status=200, method="GET"):
    return hit(ADDRESS, url, at, status, 4000, SITE + "/", CHROME, method)


def kinds(log, path, **options):
    return set(logkin.clean(log, fields="kind", where=f"path = '{path}' AND method = 'GET'", **options)["kind"])


@pytest.mark.parametrize("path", ["/v1-list-workspaces", "/workspaces/7/members", "/me"])
@pytest.mark.many_cases
def test_a_path_with_a_preflight_is_a_call(write, engine, path):
    log = write(call(path, 0, 204, "OPTIONS"), call(path, 0), call(f"{path}?page=2", 500, 304), call("/about", 600))
    assert kinds(log, path, **engine) == {"api"}
    assert logkin.count(log, metrics="page_views", **engine).item() == 1
    assert kinds(log, path, kind=f"page={path}") == {"page"}


def test_a_scanners_options_do_not_make_a_page_a_call(write):
    log = write(*readers(), hit("192.0.2.7", "/about", method="OPTIONS"), call("/", 0, 405, "OPTIONS"), call("/", 1))
    assert kinds(log, "/about") == kinds(log, "/") == {"page"}


@pytest.mark.parametrize(("times", "size", "kind"), [(30, 40, "api"), (4, 40, "page"), (30, 4000, "page")])
def test_tiny_answers_again_and_again_are_a_poll(write, times, size, kind):
    polls = [hit(ADDRESS, "/poll", 10 * n + 10, 200, size, SITE + "/", CHROME) for n in range(times)]
    assert kinds(write(*reader(pages=["/"]), *polls), "/poll") == {kind}


AFTER_PAGES = [*reader(pages=["/"]), call("/list", 1), call("/team", 50), call("/list", 50), call("/list", 90)]
VISITS = {
    "right after each page": (AFTER_PAGES, "api"),
    "a page that brings an asset": ([*AFTER_PAGES, call("/list.css", 91)], "page"),
    "a page that is also an entry": ([*AFTER_PAGES, hit(ADDRESS, "/list", 900, agent=CHROME)], "page"),
    "a page in a warm cache": (
        [*reader(pages=["/"]), *(call(url, 20 * n) for n, url in enumerate(["/list", "/a"] * 3, 1))],
        "page",
    ),
    "a double click": ([*reader(pages=["/"]), call("/list", 30), call("/list", 30)], "page"),
    "two tabs at once": ([*reader(pages=["/"]), call("/a", 30), call("/list", 30)], "page"),
}


@pytest.mark.parametrize("name", VISITS)
def test_a_path_that_follows_pages_at_once_and_never_brings_assets_is_a_call(write, name):
    lines, expected = VISITS[name]
    lines = Random(1).sample(lines, len(lines))
    assert kinds(write(*readers(), *lines), "/list") == {expected}
