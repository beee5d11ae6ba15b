"""A log without hosts gets the one in its name."""

import gzip

import pytest

import logkin
from logkin.pipeline.site_names import site_in
from tests.conduct.clients import SITE, readers
from tests.logs import hit


def save(path, domain, lines=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    text = "".join(f"{line}\n" for line in lines or readers()).replace(SITE, f"https://www.{domain}").encode()
    path.write_bytes(gzip.compress(text) if path.suffix == ".gz" else text)
    return path


def visitors(source, **options):
    return dict(logkin.count(source, by="host", metrics="visitors", **options).rows())


@pytest.mark.parametrize(
    ("path", "host"),
    [
        ("logs/example.com-ssl_log", "example.com"),
        ("logs/example.com-ssl_log-Jan-2026.gz", "example.com"),
        ("logs/example.com", "example.com"),
        ("vhosts/example.com/logs/access_log.processed", "example.com"),
        ("vhosts/example.com/logs/blog.example.com/access_ssl_log", "blog.example.com"),
        ("nginx/www.example.com.access.log.2.gz", "www.example.com"),
        ("nginx/access.Example.com.log", "example.com"),
        ("nginx/access_example.com_443.log", "example.com"),
        ("logs/example.com.main.net-ssl_log", "example.com"),
        ("vhosts/example.com/logs/shop.example.com/access_log", None),
        ("home/example.com/logs/example.org-ssl_log", None),
        ("nginx/shop.example.com.log", None),
        ("nginx/example.com.au.log", None),
        ("nginx/myexample.com.log", None),
        ("nginx/access.log", None),
    ],
)
def test_the_domain_in_a_path(path, host):
    assert site_in(f"/var/{path}", ["www.example.com", "blog.example.com"]) == host


@pytest.mark.parametrize("layout", ["{}-ssl_log", "vhosts/{}/logs/access_log", "{}.access.log.2.gz"])
@pytest.mark.many_cases
def test_two_sites_with_the_same_readers_do_not_merge(tmp_path, engine, layout):
    domains = ("example.com", "example.org")
    logs = [save(tmp_path / layout.format(one), one, readers(at=5000 * at)) for at, one in enumerate(domains)]
    assert visitors(logs, **engine) == visitors(logs, where="host LIKE 'ex%'") == dict.fromkeys(domains, 10)


def test_a_domain_that_no_referrer_confirms_is_no_host(tmp_path):
    assert visitors(save(tmp_path / "backup.example.net/access.log", "example.com")) == {None: 10}


@pytest.mark.parametrize(("folder", "count"), [("reddit.com", 100), ("example.net", 1)])
def test_a_folder_that_also_refers_is_no_host(tmp_path, folder, count):
    lines = [*readers(), *[hit("198.51.100.1", "/a.css", referrer=f"https://{folder}/")] * count]
    assert visitors(save(tmp_path / folder / "site/access.log", "example.com", lines)) == {None: 10}


def test_two_servers_logs_of_one_site_have_one_host(tmp_path):
    save(tmp_path / "web1/example.com.log", "example.com")
    save(tmp_path / "web2/example.com.log", "example.com", [one for one in readers(at=5000) if SITE not in one])
    assert visitors(tmp_path) == {"example.com": 10}


def test_a_logged_host_stands(tmp_path):
    lines = [f"shop.example.com:443 {line}" for line in readers()]
    assert visitors(save(tmp_path / "example.com.log", "example.com", lines)) == {"shop.example.com": 10}


def test_a_store_gives_its_earlier_lines_the_host_once_it_is_confirmed(tmp_path):
    early, store = [hit(url="/early")], tmp_path / "store"
    logkin.ingest(store, log := save(tmp_path / "logs/example.com-ssl_log", "example.com", early))
    assert visitors(store) == {None: 1}
    save(log, "example.com", [*early, *readers()])
    save(tmp_path / "logs/example.com", "example.com", [hit("192.0.2.9", "/plain", status=301)])
    logkin.ingest(store, log.parent)
    assert visitors(store) == visitors(log.parent) == visitors([store, log]) == {"example.com": 11}
    assert set(logkin.clean(store, fields="host")["host"]) == {"example.com"}


def test_a_named_log_is_still_a_copy_of_the_servers_own(tmp_path):
    both = save(tmp_path / "all.log", "example.com", [f"www.example.com:443 {line}" for line in readers()])
    assert visitors([save(tmp_path / "example.com.log", "example.com"), both]) == {"www.example.com": 10}
