"""What a field's name says about it."""

import re
from collections.abc import Collection

# For each role, its names without case or punctuation, the best first.
NAMES = {
    "time": "timeiso8601 timelocal timestamp time starttime startedat datetime eventtime requesttime ts stamp "
    "date msec",
    "client": "realip realclientip trueclientip",
    "peer": "remoteaddr remoteip clientip remoteaddress clientaddress clientaddr downstreamremoteaddress ip ipaddress "
    "ipaddr sourceip sourceaddress srcip cip client remote remotehost clienthost address addr peerip peer src",
    "forwarded": "xforwardedfor xforwardfor forwardedfor xff fwd proxyaddxforwardedfor cfconnectingip xrealip",
    "remote_user": "remoteuser user username authuser csusername auth",
    "host": "host vhost authority domain hostname requesthost servername virtualhost cshost urldomain "
    "serveraddress site",
    "request": "request requestline req",
    "method": "requestmethod method verb reqmethod csmethod",
    "url": "requesturi requesturl url originalurl urloriginal uri path requestpath urlpath csuristem page "
    "target request",
    "query": "args querystring querystr requestquery query urlquery csuriquery qs",
    "protocol": "serverprotocol requestproto protocol proto version",
    "status": "status responsestatus statuscode responsecode responsestatuscode scstatus code response",
    "bytes": "bodybytessent bytessent bytes size responsesize responsebytes responsebodybytes responselength bytesout "
    "sentbytes scbytes bodybytes length contentlength responsecontentlength sent",
    "referrer": "referer referrer csreferer ref",
    "user_agent": "useragent useragentoriginal csuseragent agent ua",
    "duration": "requesttime rt reqtime duration requestduration responsetime latency elapsed "
    "timetaken took service resptime",
}
UNITS = {"ns": "ns", "nanos": "ns", "us": "us", "micros": "us", "microseconds": "us", "ms": "ms", "millis": "ms"}
UNITS |= {"msecs": "ms"}
UNITS |= {"msec": "ms", "milliseconds": "ms", "s": "s", "sec": "s", "secs": "s", "seconds": "s"}
# Durations whose unit is in their writer's docs: the key, a key beside it that shows the writer, and the unit.
DOCUMENTED_UNITS = (
    ("responseTime", "res.statusCode", "ms"),  # pino-http and express-winston
    ("latencies.request", "latencies.kong", "ms"),  # Kong
    ("event.duration", "ecs.version", "ns"),  # Elastic's schema
    ("duration", "controller", "ms"),  # Lograge
)
# Words in the name of a field that is about something other than the client's request and its response.
ELSEWHERE = {"upstream", "backend", "origin", "target", "local", "server", "destination", "dest", "dst", "proxy", "pod"}
ELSEWHERE |= {
    "service",
    "node",
    "container",
    "kubernetes",
    "file",
    "filename",
    "source",
    "caller",
    "location",
    "redirect",
    "log",
}
NEUTRAL = {"http", "request", "req", "response", "res", "resp", "header", "headers", "access", "nginx", "x"}
PLAIN_TO_SEE = ("time", "peer", "request", "method", "url", "protocol", "status")  # by their values, whatever the name
QUALIFIED = 100  # the rank of a name that has another word before the role's, as in `cache_status`
INCOMING = {"request", "req"}  # a size in such an object is the request's


def words(name: str) -> list[str]:
    """`httpRequest.remoteIP` is http, request, remote and ip."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", name)]


def rank(name: str, role: str) -> int | None:
    """How well a name fits a role, 0 being the best. None if it does not.

    Words before a role's name may say whose it is, as in `http.response.status_code`.
    """
    parts, known = words(name.removeprefix("proxy.")), NAMES[role].split()
    if role == "duration" and unit(name):
        parts = parts[:-2] if parts[-2:-1] == ["in"] else parts[:-1]
        known = [*known, "time"]
    for start in range(len(parts)):
        before, rest = set(parts[:start]), "".join(parts[start:])
        if before & ELSEWHERE or (role == "bytes" and before & INCOMING and "response" not in rest):
            return None
        if rest in known and (role in PLAIN_TO_SEE or before <= NEUTRAL or "." in name or _is_response(before, role)):
            return QUALIFIED * len(before - {"http"}) + known.index(rest)
    return None


def _is_response(before: set[str], role: str) -> bool:
    return role == "bytes" and "response" in before


def unit(name: str) -> str | None:
    """The unit that a duration's name ends with, as in `latency_ms`."""
    parts = words(name)
    return UNITS.get(parts[-1]) if parts[1:] else None


def with_documented_unit(name: str, others: Collection[str]) -> str:
    """A field's name, or one such as `duration_ms` if it is a duration of a known writer."""
    for key, sign, known_unit in DOCUMENTED_UNITS:
        if (prefix := name.removesuffix(key)) != name and prefix + sign in others:
            return f"duration_{known_unit}"
    return name


def is_elsewhere(name: str) -> bool:
    return not ELSEWHERE.isdisjoint(words(name.removeprefix("proxy.")))


def has_word(name: str, role: str) -> bool:
    return not set(words(name)).isdisjoint(NAMES[role].split())


def is_known(name: str) -> bool:
    return any(rank(name, role) is not None for role in NAMES)
