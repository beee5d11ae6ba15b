"""The server as a process: who may ask, and what it follows."""

import json
import os
import re
import signal
import socket
import subprocess

import pytest

import logkin
from tests.live.server.serving import BEARER, TOKEN, Server, nginx_command, served
from tests.logs import ROOT, free_port, hit, program, run, serving, wait_for

DOCS = (ROOT / "docs/live.md").read_text("utf-8")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    log = tmp_path_factory.mktemp("logs") / "access.log"
    log.write_text(f"{hit()}\n{hit(status=404)}\n")
    with served(log) as server:
        yield server


@pytest.mark.parametrize(
    "path", ["/", "/api/report", "/api/status", "/api/requests", "/?token=wrong", "/?token=", "/?token=%C3%BC"]
)
def test_nothing_is_answered_without_the_token(server, path):
    for headers in ({}, {"Authorization": "Bearer wrong"}, {"Cookie": f"logkin-{server.port}=wrong"}):
        assert server.get(path, headers).status == 401


def test_the_token_moves_into_a_cookie(server):
    response = server.get(f"/?token={TOKEN}", {})
    assert (response.status, response.getheader("Location")) == (303, "./")
    cookie, *attributes = response.getheader("Set-Cookie").split("; ")
    assert sorted(attributes) == ["HttpOnly", f"Max-Age={400 * 86400}", "SameSite=lax"]
    page = server.get("/", {"Cookie": cookie})
    assert TOKEN.encode() not in page.body
    assert re.fullmatch(
        r"default-src 'none'; script-src 'sha256-\S+'; .*frame-ancestors 'none'",
        page.getheader("Content-Security-Policy"),
    )


@pytest.mark.slow
def test_two_tunnels_to_one_port_keep_their_cookies_through_a_restart(write):
    log, port, jar = write(hit()), free_port(), {}
    tunnels = {"localhost:7878": "first-token", "localhost:7879": "second-token"}
    for host, token in tunnels.items():
        with served(log, "--port", port, token=token) as server:
            cookie = server.get(f"/?token={token}", {"Host": host}).getheader("Set-Cookie").partition(";")[0]
            jar[cookie.partition("=")[0]] = cookie
    assert [*jar] == ["logkin-7878", "logkin-7879"]
    for host, token in tunnels.items():
        with served(log, "--port", port, token=token) as server:
            assert server.get("/", {"Host": host, "Cookie": "; ".join(jar.values())}).status == 200


@pytest.mark.parametrize("is_up", [True, False], ids=["up", "down"])
def test_the_documented_nginx_location_logs_no_token(server, tmp_path, is_up):
    [location], port = re.findall(r"(?s)```nginx\n(.*?)```", DOCS), free_port()
    site = f"""server {{
        listen 127.0.0.1:{port};
        access_log {tmp_path}/access.log;
        error_log {tmp_path}/error.log info;
        error_page 401 404 500 502 503 504 /sorry;
        location ~ /api/ {{ return 404; }}
        location / {{ return 200; }}
        {location.replace("7878", str(server.port if is_up else free_port()))}
    }}"""
    proxy = Server(None, f"http://127.0.0.1:{port}/")
    with serving(nginx_command(tmp_path, site), port):
        paths = ["/logs?token=", "/logs/?token=", "/logs/api/report?token=", "/logs/?token=mistyped-"]
        answers = [proxy.get(path + TOKEN, {}) for path in paths]
        proxy.get("/home", {})
    assert [one.status for one in answers] == ([301, 303, 200, 401] if is_up else [301, 502, 502, 502])
    # Or a browser sends the URL of an error page as the referrer of its request for the site's icon.
    assert all("no-referrer" in one.getheader("Referrer-Policy", "") for one in answers)
    logged = "".join(path.read_text() for path in tmp_path.glob("*.log"))
    assert ("/home" in logged, TOKEN in logged) == (True, False)


def test_the_documented_api_call_works(server):
    [command] = re.findall(r"(?m)^\$ (.*curl .*)", DOCS.replace("7878", str(server.port)))
    program("curl")
    answer = subprocess.check_output(["sh", "-c", command], env={**os.environ, "LOGKIN_TOKEN": TOKEN, "no_proxy": "*"})
    assert "totals" in json.loads(answer)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:9000"}, 200),
        ({"Host": "[::1]"}, 200),
        ({"Host": "evil.test"}, 403),
        ({"Host": "localhost.evil.test"}, 403),
        ({"Host": "evil.test@localhost"}, 403),
        ({"Host": "192.0.2.1"}, 403),
        ({"Host": "["}, 403),
        ({"Origin": "http://evil.test"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
    ],
)
def test_only_its_own_host_and_page_may_ask(server, headers, status):
    response = server.get("/api/report", {**BEARER, **headers})
    assert (response.status, response.getheader("Access-Control-Allow-Origin")) == (status, None)


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/api/report?where=1%3D1", 400),
        ("/api/report?is.nothing=1", 400),
        ("/api/report?is._client=1", 400),
        ("/api/report?is.city=Paris", 400),
        ("/api/report?is.status=200%20OR%201%3D1", 400),
        ("/api/report?is.status=99999999999", 400),
        ("/api/report?is.duration_ms=nan", 400),
        ("/api/report?is.kind=nothing", 400),
        ("/api/report?is.day=soon", 400),
        ("/api/report?is.time=0001-01-01T00:00%2B05:00", 400),
        ("/api/report?since=never", 400),
        ("/api/report?" + "&".join(f"is.path=/{n}" for n in range(101)), 400),
        ("/api/rows?panel=pages&limit=1000000", 400),
        ("/api/rows?panel=pages&sort=ip", 400),
        ("/api/opened?panel=pages", 400),
        ("/api/view?series=p95_ms", 400),
        ("/api/view?totals=conversions", 400),
        ("/api/before?start=2026-03-01", 400),
        ("/api/why?since=2001-01-01&until=2001-01-02", 400),
        ("/api/outline", 404),
        ("/../../etc/passwd", 404),
        ("/api/report?is.path=" + "x" * 40_000, 414),
        ("/api/report?since=0001-01-01&until=9999-12-30", 200),
        ("/api/view?since=2030-01-01T00:10&by=minute", 200),
        ("/api/view?is.path=%00%ff", 200),
    ],
    ids=lambda value: str(value)[:50],
)
def test_a_bad_request_gets_a_4xx(server, path, status):
    assert server.get(path).status == status


def test_it_only_reads(server):
    assert [server.get("/api/report", method=method).status for method in ("POST", "PUT", "DELETE")] == [405] * 3
    assert server.get("/api/report", body=b"x").status == 413
    assert [server.requests(query) for query in ("", "is.status=404", "is.path='%20OR%201=1--")] == [2, 1, 0]


def test_a_busy_port_is_a_clear_error(server, write):
    assert f"port {server.port} is in use" in run("serve", write(hit()), "--port", server.port, status=1).stderr


def test_a_missing_log_is_an_error_and_no_url(tmp_path):
    assert run("serve", tmp_path / "none.log", "--port", 0, status=1).stdout == ""


def test_the_token_is_random_and_never_logged_and_ctrl_c_ends_it(write):
    with served(write(hit()), token="") as server, socket.create_connection(("127.0.0.1", server.port)) as idle:
        token = re.fullmatch(r"http://127\.0\.0\.1:\d+/\?token=([\w-]{32})", server.url)[1]
        assert server.get(f"/?token={token}", {}).status == 303
        idle.sendall(f"GET /?token={token} HTTP/1.1\r\nHost".encode())
        server.process.send_signal(signal.SIGINT)
        assert server.process.wait(10) == 130
        assert server.process.stdout.read() + server.process.stderr.read() == ""
    with served(write(hit()), token="") as other:
        assert other.url.partition("token=")[2] not in ("", token)


def test_it_follows_standard_input_and_serves_on_after_its_end():
    with served("-") as server:
        assert server.requests() == 0
        print(hit(), hit(), sep="\n", file=server.process.stdin, flush=True)
        wait_for(lambda: server.requests() == 2)
        server.process.stdin.close()
        wait_for(lambda: json.loads(server.get("/api/status").body)["hasEnded"])
        assert server.requests() == 2


@pytest.mark.slow
def test_a_store_with_its_live_log_counts_each_request_once(write, tmp_path):
    lines = [hit(f"192.0.2.{n % 9 + 1}", f"/{n}", n) for n in range(300)]
    old, log = write(*lines[:100]), write(*lines[100:200])
    logkin.ingest(tmp_path / "store", old, log)
    with served(tmp_path / "store", log) as both, served(tmp_path / "store") as alone:
        assert (both.requests(), alone.requests()) == (200, 200)
        with log.open("a") as file:
            print(*lines[200:], sep="\n", file=file)
        wait_for(lambda: both.requests() == 300)
        logkin.ingest(tmp_path / "store", log)
        wait_for(lambda: alone.requests() == 300)
        assert both.requests() == 300
