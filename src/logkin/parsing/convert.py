"""Raw fields to the columns of a hit: the one step that unescapes, converts and checks them."""

from dataclasses import dataclass
from functools import reduce

import polars as pl

from logkin.addresses.networks import Networks, is_odd, normalise
from logkin.base.lazy import lazy
from logkin.base.text import on_distinct, patch
from logkin.log_formats.durations import milliseconds
from logkin.log_formats.escapes import UNESCAPE, w3c_text, with_spaces
from logkin.log_formats.format import DATE_AND_CLOCK, Format, Role
from logkin.log_formats.numbers import whole_numbers
from logkin.log_formats.patterns import ADDRESS
from logkin.parsing.clients import real_clients
from logkin.parsing.fields import CHECKED, fields_of, request_fields
from logkin.parsing.requests import split_requests
from logkin.parsing.schema import MAX_BYTES, PARSED, YEARS
from logkin.parsing.times import fraction, offset_minutes, read_spelled_times, read_times, strptime
from logkin.times.zones import INSTANT, MINUTE, Zone

EMPTY_CELLS = ("NULL", "\\N", "NA", "NaN", "#N/A")  # as databases, R and spreadsheets export them
WHOLE_SECONDS = "^[0-9]{1,10}$|^[^.]*:[^.]*$"  # a time that is too coarse to give a duration


def instants(times: pl.DataFrame, log_zone: Zone) -> pl.Series:
    """The instant of each `clock` and `offset`. A clock without an offset is in `log_zone`."""
    instant = (pl.col("clock").to_physical() - pl.col("offset").cast(pl.Int64) * MINUTE).cast(INSTANT)
    if times["offset"].has_nulls():
        instant = instant.fill_null(log_zone.instant(pl.col("clock")))
    return times.select(instant).to_series()


def is_impossible(time: pl.Series) -> pl.Series:
    return ~time.is_between(*YEARS).fill_null(False)


@dataclass
class Conversion:
    """The columns that go with the raw fields in `raw`, where field `i` is `f<i>`. Each is worked out when asked for.

    A row of `raw` is a line, or an entry of a dictionary. It needs only the fields of the columns that are asked for.
    """

    raw: pl.DataFrame
    format: Format
    log_zone: Zone
    proxies: Networks
    logs_agents: bool

    def column(self, name: str) -> pl.Series:
        if name in PARSED:
            values: pl.Series | None = getattr(self, name)
        else:
            values = self._unescape(next(map(self.field, fields_of(self.format, name)), None))
        dtype = PARSED.get(name, pl.String())
        return pl.Series(name, [], dtype).clear(len(self.raw)) if values is None else values.cast(dtype).alias(name)

    def faults(self) -> dict[str, pl.Series]:
        """For each reason to reject a line, the lines that it applies to."""
        return {"impossible time": is_impossible(self.time), **{why: self.fault(role) for role, why in CHECKED.items()}}

    def fault(self, role: Role) -> pl.Series:
        """The lines whose value in a checked role cannot be."""
        text = self._role(role)
        if text is None or (role == "peer" and self.format.json_signs):
            return pl.repeat(False, len(self.raw), eager=True)
        if role == "peer":
            shape = rf'^"?(?:{ADDRESS}|-)(?:[", ]+{ADDRESS})*"?$'
            return patch(self._odd_peers, self._odd_peers, lambda _: ~text.filter(self._odd_peers).str.contains(shape))
        is_written = text.is_not_null() & (text != "-1") if role == "status" else text.is_not_null()
        return is_written & self.column(role).is_null()

    def is_no_request(self) -> pl.Series:
        """The records of something else, such as a TCP connection or a CDN's request to itself."""
        values = (self.field(index).fill_null("") for index in request_fields(self.format))
        return ~reduce(pl.Series.__add__, values).str.contains(self.format.request_sign)

    @lazy
    def _roles(self) -> dict[Role, pl.Series | None]:
        return {}

    def _role(self, role: Role) -> pl.Series | None:
        """The best value with this role, still escaped. None if the format has no such field."""
        if role not in self._roles:
            fields = [self.field(index) for index in self.format.with_role(role) if f"f{index}" in self.raw]
            self._roles[role] = reduce(pl.Series.fill_null, fields) if fields else None
        return self._roles[role]

    def field(self, index: int) -> pl.Series:
        """A field's values, still escaped, with null for a missing one."""
        values, field = self.raw[f"f{index}"], self.format.fields[index]
        if self.format.escaping in ("w3c", "csv"):
            values = w3c_text(values)
        if self.format.json_signs and field.role:  # a shipper's object, such as "agent" or "host", is no value
            values = _null_where(values, values.str.starts_with('{"'))
        if self.format.has_titles and field.role:
            values = _null_where(values, values.is_in(EMPTY_CELLS))
        if field.has_port:
            values = values.str.replace(":[0-9]+$", "")
        if field.part:
            values = values.str.extract(field.part)
        short = (values.str.len_bytes() <= 1).arg_true()
        missing = short.filter(values.gather(short).is_in(["-", ""]))
        return values.clone().scatter(missing, None) if len(missing) else values

    def _unescape(self, values: pl.Series | None) -> pl.Series | None:
        if values is None:
            return None
        unescape = UNESCAPE[self.format.escaping]
        return patch(values, self.raw["escaped"], unescape) if "escaped" in self.raw else unescape(values)

    @lazy
    def clock(self) -> pl.DataFrame:
        """`clock` as the server showed it, and its `offset`, which is null if the log does not give it."""
        if wholes := self.format.with_role("time"):
            text = self._role("time")
            assert text is not None
            times = read_times(text)
            has_offset = self.format.json_signs or self.format.fields[wholes[0]].name == "time_local"
        else:
            parts = self.format.with_role("time_part")
            if self.format.time_spelling == DATE_AND_CLOCK:
                date, clock = map(self.field, parts)
                times = read_times(on_distinct(date, _with_all_digits) + " " + clock)
            else:
                text = pl.select(pl.concat_str(map(self.field, parts), separator=" ")).to_series()
                times = read_spelled_times(text, self.format.time_spelling)
            has_offset = True
        if (digits := self._role("fraction")) is not None:
            times = times.with_columns(pl.col("clock").dt.truncate("1s") + fraction(digits))
        if has_offset and self.format.with_role("offset"):
            offset = offset_minutes(self.raw[f"f{self.format.with_role('offset')[0]}"])
            return times.with_columns(pl.when(offset.is_not_null()).then("clock"), offset=offset)
        return times if self.format.offset is None else times.with_columns(offset=self.format.offset)

    @lazy
    def time(self) -> pl.Series:
        return instants(self.clock, self.log_zone)

    @lazy
    def status(self) -> pl.Series | None:
        if (text := self._role("status")) is None:
            return None
        status = whole_numbers(text)
        return status.set(status > 999, None) if (status > 999).any() else status

    @lazy
    def bytes(self) -> pl.Series | None:
        if (text := self._role("bytes")) is None:
            return None
        size = whole_numbers(text)
        is_logged = reduce(pl.Series.__or__, (self.raw[f"f{i}"].is_not_null() for i in self.format.with_role("bytes")))
        return pl.select(pl.when(text.is_null() & is_logged).then(0).when(size <= MAX_BYTES).then(size)).to_series()

    @lazy
    def _peer(self) -> pl.Series:
        peer = self._role("peer")
        return pl.Series([], dtype=pl.String).clear(len(self.raw)) if peer is None else peer

    @lazy
    def _odd_peers(self) -> pl.Series:
        return is_odd(self._peer)

    @lazy
    def _clients(self) -> tuple[pl.Series, pl.Series]:
        forwarded = self._unescape(self._role("forwarded"))
        if (client := self._role("client")) is None:
            return real_clients(self._peer, self._odd_peers, forwarded, self.proxies)
        client = client.fill_null(self._peer)
        found, nearest = real_clients(client, is_odd(client), forwarded, self.proxies)
        return found, normalise(self._peer).fill_null(nearest)

    @property
    def ip(self) -> pl.Series:
        return self._clients[0]

    @property
    def peer_ip(self) -> pl.Series:
        return self._clients[1]

    @lazy
    def _request(self) -> dict[str, pl.Series]:
        line = self._role("request")
        return {} if line is None else split_requests(line, bare_paths=bool(self.format.json_signs))

    def _request_part(self, name: Role) -> pl.Series | None:
        sources = [values for values in (self._request.get(name), self._role(name)) if values is not None]
        return reduce(pl.Series.fill_null, sources) if sources else None

    @property
    def method(self) -> pl.Series | None:
        return self._request_part("method")

    @property
    def protocol(self) -> pl.Series | None:
        return self._request_part("protocol")

    @lazy
    def _target(self) -> pl.Series | None:
        url = self._request_part("url")
        request, query = self._role("request"), self._role("query")
        if url is not None and request is not None and query is not None:  # Apache's %U and %q, as two JSON keys
            are_halves = request.str.contains("^/[^?]*$") & query.str.starts_with("?")
            url = (url + query).zip_with(are_halves.fill_null(False), url)
        if (path := self._role("path")) is not None and (url is None or not self._request or self.format.json_signs):
            if query is not None:
                whole = path + "?" + query.str.strip_prefix("?")
                path = path.zip_with(query.is_null() | path.str.contains("?", literal=True).fill_null(True), whole)
            url = path if url is None else url.fill_null(path)
        return self._unescape(url)

    @lazy
    def _absolute(self) -> pl.DataFrame:
        assert self._target is not None
        _, _, host, rest = self._target.str.splitn("/", 4).struct.unnest()
        has_path = rest.is_not_null() & ~self._target.str.starts_with("/")
        return pl.select(host=pl.when(has_path).then(host), url=pl.when(has_path).then("/" + rest))

    @property
    def url(self) -> pl.Series | None:
        if self.format.absolute_urls and self._target is not None:
            return self._absolute["url"].fill_null(self._target)
        return self._target

    @property
    def host(self) -> pl.Series | None:
        host = self._absolute["host"] if self.format.absolute_urls else self._unescape(self._role("host"))
        return None if host is None else on_distinct(host, _host_names)

    @property
    def remote_user(self) -> pl.Series | None:
        user = self._unescape(self._role("remote_user"))
        return None if user is None else user.replace('""', None)  # how Apache writes an empty name

    @property
    def referrer(self) -> pl.Series | None:
        return _without_word_null(self._unescape(self._role("referrer")))

    @property
    def user_agent(self) -> pl.Series | None:
        agent = self._unescape(_without_word_null(self._role("user_agent")))
        if agent is not None and any(field.is_encoded for field in self.format.fields):
            return on_distinct(agent, lambda agents: with_spaces(agents, self.format.escaping))
        return agent

    @property
    def logs_agent(self) -> pl.Series:
        """A line that has an agent shows that they are logged, whatever the log's head has shown."""
        is_as_in_format = self.logs_agents or not self.format.agents_optional
        if is_as_in_format or (agent := self.user_agent) is None:
            return pl.repeat(bool(self.format.with_role("user_agent")), len(self.raw), eager=True)
        return agent.is_not_null()

    @property
    def duration_ms(self) -> pl.Series | None:
        wholes, phases = ([*map(self._milliseconds, self.format.with_role(role))] for role in ("duration", "phase"))
        if wholes:
            duration = reduce(pl.Series.fill_null, wholes)
        elif phases:
            duration = reduce(pl.Series.__add__, phases)
        elif (end := self._role("end")) is not None:
            duration = (instants(read_times(end), self.log_zone) - self.time).dt.total_microseconds() / 1000
            duration = duration.set(end.str.contains(WHOLE_SECONDS).fill_null(False), None)
        else:
            return None
        return pl.select(pl.when(duration.is_between(0, 1e15)).then(duration.round(6))).to_series()

    def _milliseconds(self, index: int) -> pl.Series:
        return milliseconds(self.field(index), self.format.fields[index])


def _without_word_null(values: pl.Series | None) -> pl.Series | None:
    """Java and JavaScript write a missing header as `null`."""
    if values is None:
        return None
    return _null_where(values, values == "null")


def _null_where(values: pl.Series, where: pl.Series) -> pl.Series:
    return patch(values, where, lambda some: some.clear(len(some)))


def _with_all_digits(dates: pl.Series) -> pl.Series:
    return strptime(dates, "%Y-%m-%d").dt.strftime("%Y-%m-%d")


def _host_names(hosts: pl.Series) -> pl.Series:
    return hosts.str.to_lowercase().str.replace(r"^(\[.*\]|[^:]*):[0-9]+$", "${1}").str.strip_suffix(".")
