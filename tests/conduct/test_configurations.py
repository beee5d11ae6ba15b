"""Block lists on real nginx, Apache and nftables: they refuse the listed addresses, and open nothing."""

import re
import subprocess
import sys
import tempfile
from base64 import b64encode
from hashlib import sha1
from http.client import HTTPConnection
from pathlib import Path

import polars as pl
import pytest

import logkin
from logkin.conduct.configurations import CONFIGURATIONS
from tests.conduct.clients import ADDRESS, scanner
from tests.live.server.serving import nginx_command
from tests.logs import ROOT, free_port, hit, program, serving

HOSTILE = [ADDRESS, "2001:db8::7"]
OFFICE, STRANGER = "198.51.100.1", "192.0.2.200"
PASSWORD = {"Authorization": "Basic " + b64encode(b"ann:secret").decode()}


@pytest.fixture(params=[HOSTILE, []], ids=["two", "nobody"])
def saved(request, write, tmp_path):
    """Writes the list in a format. It returns the file, and the addresses that belong in it."""
    log = write(hit(), *(line for ip in request.param for line in scanner(ip)))

    def saved(format):
        logkin.blocklist(log, format=format, output=tmp_path / "list.conf")
        return tmp_path / "list.conf", sorted(request.param)

    return saved


@pytest.fixture
def site():
    """A site's files, outside tmp_path, which Apache's workers may not enter."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)
        for page in ("open", "admin", "office", "either"):
            (folder / page).touch()
        (folder / ".htpasswd").write_text("ann:{SHA}" + b64encode(sha1(b"secret").digest()).decode())
        yield folder


def statuses(port, client, paths, headers=()):
    """The servers take the client's address from X-Forwarded-For."""
    found = []
    for path in paths:
        connection = HTTPConnection("127.0.0.1", port, timeout=30)
        connection.request("GET", path, headers={"X-Forwarded-For": client, **dict(headers)})
        found.append(connection.getresponse().status)
        connection.close()
    return found


def config_error(command):
    done = subprocess.run([*command, "-t"], capture_output=True, text=True)
    assert done.returncode
    return done.stderr


def test_plain(saved):
    path, addresses = saved("plain")
    assert path.read_text().splitlines() == addresses


REAL_IP = "set_real_ip_from 127.0.0.1; real_ip_header X-Forwarded-For;"


def test_nginx_as_documented_only_closes(saved, site, tmp_path):
    (path, addresses), port = saved("nginx"), free_port()
    [documented] = re.findall(r"(?s)```nginx\nhttp \{(.*?)\}\n```", (ROOT / "docs/bots.md").read_text("utf-8"))
    password = f"auth_basic site; auth_basic_user_file {site}/.htpasswd;"
    server = f"""
        listen 127.0.0.1:{port}; root {site};
        rewrite ^/old /open last;
        location /open {{ allow all; }}
        location /admin {{ allow all; {password} }}
        location /either {{ satisfy any; {password} }}
    """
    http = documented.replace("/etc/nginx/blocklist.conf", str(path)).replace("# the rest of the server", server)
    paths = ["/open", "/old", "/admin", "/office", "/either"]
    with serving(nginx_command(tmp_path, f"{REAL_IP} allow {OFFICE}; deny all; {http}"), port):
        assert statuses(port, OFFICE, paths) == [200, 200, 401, 200, 200]
        for client in (STRANGER, *HOSTILE):
            is_listed = client in addresses
            assert statuses(port, client, paths) == ([403] * 5 if is_listed else [200, 200, 401, 403, 401])
            assert statuses(port, client, paths, PASSWORD) == ([403] * 5 if is_listed else [200, 200, 200, 403, 200])


def test_nginx_blocks_with_the_include_alone(saved, site, tmp_path):
    (path, addresses), port = saved("nginx"), free_port()
    http = f"{REAL_IP} include {path}; server {{ listen 127.0.0.1:{port}; root {site}; }}"
    with serving(nginx_command(tmp_path, http), port):
        for client in (STRANGER, *HOSTILE):
            assert statuses(port, client, ["/open"]) == [403 if client in addresses else 200]


@pytest.mark.parametrize("place", ["server { %s }", "server { location / { %s } }"])
def test_nginx_refuses_the_list_where_it_would_replace_inherited_rules(saved, tmp_path, place):
    command = nginx_command(tmp_path, place % f"include {saved('nginx')[0]};")
    assert '"geo" directive is not allowed here' in config_error(command)


def apache_command(folder, port, settings):
    modules = "mpm_prefork authz_core authz_host authz_user authn_core authn_file auth_basic access_compat remoteip"
    loads = (f"LoadModule {name}_module /usr/lib/apache2/modules/mod_{name}.so\n" for name in modules.split())
    (folder / "apache.conf").write_text(f"""{"".join(loads)}
        ServerName a.test
        Listen 127.0.0.1:{port}
        PidFile {folder}/pid
        ErrorLog {folder}/errors
        User nobody
        Group nogroup
        RemoteIPHeader X-Forwarded-For
        {settings}
    """)
    return [program("apache2"), "-X", "-f", folder / "apache.conf"]


@pytest.mark.parametrize(
    "place",
    [
        "{list}\n{rules}",
        "{rules}\n<VirtualHost *>\n{list}\n</VirtualHost>",
        "{rules}\n<Location />\n{list}\n</Location>",
        "<Directory />\n{list}\n</Directory>\n{rules}",
    ],
)
@pytest.mark.many_cases
def test_apache_only_closes(saved, site, tmp_path, place):
    (path, addresses), port = saved("apache"), free_port()
    password = f"AuthType Basic\nAuthName site\nAuthUserFile {site}/.htpasswd\nRequire valid-user"
    rules = f"""
        DocumentRoot {site}
        <Directory />\nRequire all denied\n</Directory>
        <Directory {site}>\nRequire all granted\n</Directory>
        <Files .ht*>\nRequire all denied\n</Files>
        <Files admin>\n{password}\n</Files>
        <Location /office>\nRequire ip {OFFICE}\n</Location>
        <Location /either>\n{password}\nSatisfy Any\nOrder allow,deny\nAllow from {OFFICE} {ADDRESS}\n</Location>
    """
    paths = ["/open", "/admin", "/office", "/.htpasswd", "/either"]
    with serving(apache_command(tmp_path, port, place.format(list=f"Include {path}", rules=rules)), port):
        assert statuses(port, OFFICE, paths) == [200, 401, 200, 403, 200]
        assert statuses(port, STRANGER, paths) == [200, 401, 403, 403, 401]
        assert statuses(port, STRANGER, paths, PASSWORD) == [200, 200, 403, 403, 200]
        for client in addresses:
            assert statuses(port, client, paths) == statuses(port, client, paths, PASSWORD) == [403] * 5


def test_apache_refuses_the_list_inside_a_group_of_rules(tmp_path):
    refusals = CONFIGURATIONS["apache"](pl.DataFrame({"ip": HOSTILE, "reason": "flood"}))
    place = f"<Location />\n<RequireAll>\nRequire all granted\n{refusals}</RequireAll>\n</Location>"
    assert "<If" in config_error(apache_command(tmp_path, free_port(), place))


def test_apache_takes_a_long_list(site, tmp_path):
    addresses, port = [f"2001:db8::{number:x}" for number in range(1, 20_000)], free_port()
    (tmp_path / "list.conf").write_text(CONFIGURATIONS["apache"](pl.DataFrame({"ip": addresses, "reason": "flood"})))
    with serving(apache_command(tmp_path, port, f"DocumentRoot {site}\nInclude {tmp_path}/list.conf"), port):
        found = [statuses(port, client, ["/open"]) for client in (addresses[0], addresses[-1], "2001:db8::ffff")]
    assert found == [[403], [403], [200]]


# Three network namespaces: the clients, a host, and its container. As Docker does, the host sends port 443 on to the
# container. It serves ports 80 and 22 itself.
NETWORK = """
mount -t tmpfs none /run
ip netns add clients
ip netns add container
ip link add outside type veth peer name eth0 netns clients
ip link add inside type veth peer name eth0 netns container
join() {
    device=$1 ip=$2; shift 2
    $ip link set lo up
    $ip link set $device up
    for address; do case $address in
        *:*) $ip address add $address/64 dev $device nodad;;
        *) $ip address add $address/24 dev $device;;
    esac; done
}
echo 0 > /proc/sys/net/ipv6/conf/inside/accept_dad
join outside ip 203.0.113.254 2001:db8::fe
join inside ip 172.17.0.1 fd00::1
join eth0 "ip -n clients" $CLIENTS
join eth0 "ip -n container" 172.17.0.2 fd00::2
ip -n container route add default via 172.17.0.1
ip -n container route add default via fd00::1
echo 1 > /proc/sys/net/ipv4/ip_forward
echo 1 > /proc/sys/net/ipv6/conf/all/forwarding
nft 'table inet docker { chain published { type nat hook prerouting priority -100;
    tcp dport 443 dnat ip to 172.17.0.2:8443; tcp dport 443 dnat ip6 to [fd00::2]:8443; }; }'
nft -f "$LIST"
nft -f "$LIST"
ip netns exec clients "$PYTHON" -c "$PROBE" $CLIENTS
"""
# Nothing listens, so a packet that arrives is refused, and one that is dropped times out.
PROBE = """
import socket, sys
for client in sys.argv[1:]:
    for port in (22, 80, 443):
        host = "2001:db8::fe" if ":" in client else "203.0.113.254"
        try:
            socket.create_connection((host, port), 2.5, (client, 0))
        except ConnectionRefusedError:
            pass
        except TimeoutError:
            print(client, port)
"""


@pytest.mark.slow
def test_nftables_drops_packets_for_the_host_and_for_a_published_port(saved):
    path, addresses = saved("nftables")
    apart = [program("unshare"), "--map-root-user", "--net", "--mount", "sh", "-ec"]  # not the machine's own firewall
    env = {
        "PATH": ":".join(str(Path(program(name)).parent) for name in ("nft", "ip", "mount", "sh")),
        "CLIENTS": " ".join(["203.0.113.200", "2001:db8::200", *HOSTILE]),
        "LIST": str(path),
        "PYTHON": sys.executable,
        "PROBE": PROBE,
    }
    if subprocess.run([*apart, "nft list ruleset"], env=env, capture_output=True).returncode:
        pytest.skip("needs a network namespace of its own")
    dropped = subprocess.check_output([*apart, NETWORK], env=env, text=True)
    assert sorted(dropped.splitlines()) == sorted(f"{ip} {port}" for ip in addresses for port in (80, 443))
