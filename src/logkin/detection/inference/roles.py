"""Which column is which: by its name where its values agree, and otherwise by its values and its place."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache
from http import HTTPStatus

import polars as pl

from logkin.addresses.networks import in_networks, normalise, proxy_networks
from logkin.base.packages import package_file
from logkin.detection.inference import names
from logkin.detection.inference.fields import SampledField
from logkin.detection.inference.values import NEARLY_ALL, OTHER

Roles = dict[str, int]  # the position of each role's column

ADDRESSES = ("address", "socket", "addresses")
ANY_TEXT = ("word", OTHER, "missing")
# The kinds of values that a column may have if its name gives it a role. Roles are filled in this order.
KINDS = {
    "time": ("time", "epoch"),
    "forwarded": (*ADDRESSES, "missing"),
    "client": ADDRESSES,
    "peer": ADDRESSES,
    "request": ("request", "absolute_request"),
    "method": ("method",),
    "url": ("path", "url"),
    "query": ("query", *ANY_TEXT),
    "protocol": ("protocol",),
    "status": ("integer",),
    "bytes": ("integer", "missing"),
    "referrer": ("url", "host", "path", *ANY_TEXT),
    "user_agent": ("agent", *ANY_TEXT),
    "host": ("host", "word", "missing"),
    "remote_user": ("host", *ANY_TEXT),
    "duration": ("duration", "decimal", "integer"),
}
STATUSES = {*map(int, HTTPStatus), 0, 444, *range(494, 500), *range(520, 531)}  # with nginx's and Cloudflare's own
SERVER_PORTS = {"80", "443", "8000", "8080", "8443"}
ENOUGH = 5  # values, to say that a column never changes or always rises


class Ambiguous(Exception):
    """Two readings are equally good."""

    def __init__(self, role: str, choices: Sequence[int]) -> None:
        super().__init__(role)
        self.role, self.choices = role, choices


class Assignment:
    """Roles are filled one after another, the surest first."""

    def __init__(self, columns: Sequence[SampledField], chosen: Roles) -> None:
        self.columns, self.roles = columns, dict(chosen)

    def complete(self) -> Roles:
        for role in KINDS:
            self._fill(role, self._named(role))
        self._times()
        for role in ("request", "method", "protocol"):
            self._fill(role, self._free(*KINDS[role]))
        self._fill("user_agent", self._free("agent"))
        self._targets()
        if not self.roles.keys() & {"request", "url"} or not self.roles.keys() & {"time", "date"}:
            return self.roles
        self._addresses()
        if 0 in self._bare("host") and self.columns[1].kind == "missing":
            self._fill("peer", [0])  # the common log format, with the clients' names looked up
        self._fill(
            "host",
            [place for place in self._bare("host") if _are_domains(self.columns[place])] or self._server_socket(),
        )
        self._status()
        self._bytes()
        self._duration()
        self._by_custom()
        return self.roles

    def _fill(self, role: str, candidates: Sequence[int]) -> None:
        if candidates:
            self.roles.setdefault(role, candidates[0])

    def _only(self, role: str, candidates: Sequence[int]) -> None:
        """Columns with the same values are as good as one."""
        distinct = {tuple(self.columns[place].values): place for place in reversed(candidates)}
        if len(distinct) > 1 and role not in self.roles:
            raise Ambiguous(role, sorted(distinct.values())[:2])
        self._fill(role, candidates)

    def _free(self, *kinds: str) -> list[int]:
        taken = self.roles.values()
        free = ((place, one) for place, one in enumerate(self.columns) if place not in taken and one.kind in kinds)
        return [place for place, one in free if not names.is_elsewhere(one.label)]

    def _bare(self, *kinds: str) -> list[int]:
        """Numbers look alike, so one with a name of its own is something else."""
        return [place for place in self._free(*kinds) if not self.columns[place].label]

    def _named(self, role: str) -> list[int]:
        ranks = {}
        for place, column in enumerate(self.columns):
            rank = names.rank(column.label, role) if column.label and place not in self.roles.values() else None
            if rank is not None and column.kind in KINDS[role] and _CHECKS.get(role, bool)(column):
                ranks[place] = (column.kind == "missing", rank)
        return sorted(ranks, key=ranks.__getitem__)

    def _times(self) -> None:
        times = self._free("time")
        zoned = [place for place in times if re.search(r"[+-]\d\d:?\d\d$|Z$", self.columns[place].logged[0])]
        self._fill("time", zoned or times)
        if "time" not in self.roles and self._free("date") and self._free("clock"):
            self._fill("date", self._free("date"))
            self._fill("clock", self._free("clock"))
        if "date" not in self.roles:
            self._fill("time", [place for place in self._free("epoch") if _lies_close(self.columns[place])])
        if not zoned:
            self._fill("offset", self._free("offset"))

    def _targets(self) -> None:
        """The URL and the referrer."""
        if "request" not in self.roles:
            paths, urls = self._free("path"), self._free("url")
            always = [place for place in urls if len(self.columns[place].logged) == len(self.columns[place].values)]
            after_method = [place for place in (*paths, *always) if place - 1 == self.roles.get("method")]
            self._fill("url", [place for place in paths if any("?" in one for one in self.columns[place].values)])
            self._fill("url", after_method or sorted(paths, key=lambda place: len("".join(self.columns[place].values))))
            self._only("url", always)
            after_path = self.roles.get("url", -2) + 1
            self._fill("query", self._free("query"))
            if after_path in self._bare("word", OTHER) and all(
                re.match(r"[\w%.-]+=", one) for one in self.columns[after_path].logged
            ):
                self._fill("query", [after_path])
        agent = self.roles.get("user_agent", -2)
        links = [place for place in self._bare("url") if not _names_a_backend(self.columns[place])]
        self._fill("referrer", sorted(links, key=lambda place: abs(place - agent) != 1))
        if agent - 1 in self._bare("missing") and self.columns[agent - 1].is_quoted == self.columns[agent].is_quoted:
            self._fill("referrer", [agent - 1])

    def _addresses(self) -> None:
        """Find the client. Of two addresses, a private or a constant one is a proxy's or a server's."""
        if "peer" in self.roles:
            self._fill("forwarded", [] if "client" in self.roles else self._bare("addresses"))
            return
        self._fill("forwarded", self._free("addresses"))
        found = [place for place in self._free("address", "socket") if place not in self._server_socket()]
        public = [place for place in found if not _is_private(self.columns[place])]
        clients = public or found
        clients = [place for place in clients if not _is_constant(self.columns[place])] or clients
        if "forwarded" in self.roles:
            self._fill("peer", [place for place in found if self.columns[place].kind == "address"] or found)
            return
        if not public:
            self._fill("peer", sorted(clients, key=lambda place: -len(set(self.columns[place].values))))
            return
        if len(clients) == 2 and self._is_header(clients[1]) and not self._is_header(clients[0]):
            self._fill("forwarded", clients[1:])
            clients = clients[:1]
        self._only("peer", clients)
        client = self.roles["peer"]
        proxies = [place for place in found if place not in public and self.columns[place].kind == "address"]
        if "forwarded" not in self.roles and (near := [one for one in proxies if one <= client + 1]):
            self.roles |= {"forwarded": client, "peer": near[0]}

    def _is_header(self, place: int) -> bool:
        column = self.columns[place]
        return column.is_quoted or len(column.logged) < len(column.values)

    def _server_socket(self) -> list[int]:
        """A virtual host that is an address, before the client's."""
        first = self.columns[0]
        is_server = first.kind == "socket" and all(one.rpartition(":")[2] in SERVER_PORTS for one in first.logged)
        return [0] if is_server and not first.label and self.columns[1].kind == "address" else []

    def _status(self) -> None:
        statuses = [place for place in self._bare("integer") if _are_statuses(self.columns[place])]
        self._fill("status", [place for place in statuses if self._follows_request(place)])
        # Where another server's status follows, the two mostly agree.
        if not all(self._agree(statuses[0], other) for other in statuses[1:]):
            self._only("status", statuses)
        self._fill("status", statuses)

    def _agree(self, place: int, other: int) -> bool:
        pairs = list(zip(self.columns[place].values, self.columns[other].values, strict=False))
        return 2 * sum(one == two for one, two in pairs) >= len(pairs)

    def _follows_request(self, place: int) -> bool:
        return place - 1 in (self.roles.get(role) for role in ("request", "protocol", "url"))

    def _bytes(self) -> None:
        status = self.roles.get("status")
        numbers = self._bare("integer")
        if status is not None:
            numbers = [
                place for place in numbers if not self._agree(status, place) or len(self.columns[place].values) == 1
            ]
        sizes, usual = [place for place in numbers if _may_be_sizes(self.columns[place])], self._usual_size()
        self._fill("bytes", self._by_evidence(sizes, usual))
        self._fill("bytes", [] if usual is None else [usual])
        self._only("bytes", sizes)

    def _usual_size(self) -> int | None:
        """Where the common log format has it: after the request and the status."""
        status = self.roles.get("status")
        if status is None or not self._follows_request(status) or status + 1 not in self._bare("integer", "missing"):
            return None
        size, later = self.columns[status + 1], self.columns[status + 2 :]
        is_dash = set(size.values) == {"-"} and (not later or later[0].is_quoted)
        return status + 1 if size.kind == "integer" or is_dash else None

    def _by_evidence(self, sizes: Sequence[int], usual: int | None) -> list[int]:
        """A 304 has no body, and a URL's size seldom changes. The usual place wins if that holds of it too."""
        target = self.columns[self.roles.get("request", self.roles.get("url", 0))].values
        statuses = self.columns[self.roles["status"]].values if "status" in self.roles else ["200"] * len(target)
        shown = {}
        for place in sizes:
            seen, votes = defaultdict[tuple[str, str], set[str]](set), []
            for url, status, size in zip(target, statuses, self.columns[place].values, strict=False):
                if status in ("304", "204"):
                    votes.append(size in ("0", "-", ""))
                elif seen[url, status]:
                    votes.append(size in seen[url, status])
                seen[url, status].add(size)
            shown[place] = sum(votes) / len(votes) if len(votes) >= ENOUGH else 0
        good = [place for place in sizes if shown[place] > 0.5]
        return good if len(good) == 1 and (usual is None or shown.get(usual, 1) < 0.1) else []

    def _duration(self) -> None:
        """A bare number with three decimals is nginx's. Of several, the whole request takes longest."""
        decimals = [place for place in self._bare("decimal") if has_nginx_seconds(self.columns[place])]
        timed = [place for place in self._free("duration") if names.has_word(self.columns[place].label, "duration")]
        if (named := self.roles.get("duration")) is not None and self.columns[named].kind == "integer" and timed:
            self.roles["duration"] = timed[0]  # as Echo writes `latency`, and then `latency_human` with its unit
        self._fill("duration", self._bare("duration") or timed)
        self._fill("duration", sorted(decimals, key=lambda place: -sum(map(float, self.columns[place].logged))))

    def _by_custom(self) -> None:
        """Fields that the sample may have no value of, where the combined format has them."""
        after_referrer = self.roles.get("referrer", -2) + 1
        if after_referrer in self._bare(OTHER, "missing") and self.columns[after_referrer].is_quoted:
            self._fill("user_agent", [after_referrer])
        time = self.roles.get("time", 0)
        if time >= 2 and self.columns[time].is_quoted and self.columns[time - 2].kind in ("missing", *ADDRESSES):
            self._fill("remote_user", [place for place in self._bare("missing", "word") if place == time - 1])


def has_nginx_seconds(column: SampledField) -> bool:
    return sum(bool(re.fullmatch(r"\d{1,4}\.\d{3}", one)) for one in column.logged) >= NEARLY_ALL * len(column.logged)


def _numbers(column: SampledField) -> list[int]:
    return [int(one[:30]) for one in column.logged if one.isdecimal()]


def _are_statuses(column: SampledField) -> bool:
    numbers = _numbers(column)
    return any(numbers) and sum(one in STATUSES for one in numbers) >= NEARLY_ALL * len(numbers)


def _is_constant(column: SampledField) -> bool:
    return len(column.logged) >= ENOUGH and len(set(column.logged)) == 1


def _may_be_sizes(column: SampledField) -> bool:
    """Whether numbers are neither a server's port, nor a counter, nor the ports that systems give to clients."""
    numbers = _numbers(column)
    if set(column.logged) <= SERVER_PORTS or _is_constant(column):
        return False
    is_counter = numbers == sorted(numbers)
    return len(numbers) < 2 * ENOUGH or not (is_counter or 32768 <= min(numbers) <= max(numbers) <= 65535)


def _names_a_backend(column: SampledField) -> bool:
    """Whether a column has URLs such as `http://10.0.0.2:8080`, where a proxy has sent each request."""
    return column.logged == list(column.values) and all(
        re.fullmatch(r"\w+://[^/]*:\d+/?", one) for one in column.values
    )


def _lies_close(column: SampledField) -> bool:
    """Times do, within ten years. Ids that look like them do not."""
    seconds = [int(one[:10]) for one in column.logged if one[:10].isdecimal()]
    return max(seconds) - min(seconds) < 3e8


def _is_private(column: SampledField) -> bool:
    addresses = normalise(pl.Series(column.logged, dtype=pl.String))
    return bool((in_networks(addresses, proxy_networks(())) | (addresses == "unix:")).sum() > len(addresses) / 2)


@cache
def _top_domains() -> set[str]:
    rules = package_file("publicsuffixlist", "public_suffix_list.dat").read_text("utf-8")
    return {*re.findall(r"(?m)^[a-z]+$", rules), "localhost", "local", "internal", "lan", "home", "test", "example"}


def _are_domains(column: SampledField) -> bool:
    """Whether dotted names are domains, and not the names of files or of loggers."""
    endings = [name.lower().partition(":")[0].rpartition(".")[2] for name in column.logged]
    return 2 * sum(ending in _top_domains() for ending in endings) > len(endings)


def _names_a_site(column: SampledField) -> bool:
    """Loggers also write the name of their own machine under such keys."""
    if column.label in ("host.name", "host.hostname"):  # Elastic's schema
        return False
    return column.kind == "host" or "".join(names.words(column.label)[-2:]) not in ("hostname", "site")


_CHECKS: dict[str, Callable[[SampledField], bool]] = {"status": _are_statuses, "host": _names_a_site}
