"""Which of a format's fields a column is made from, and so which ones a job has to read."""

from collections.abc import Sequence

from logkin.log_formats.format import OWN, Format, Role, find_field
from logkin.parsing.schema import PARSED

TIME_ROLES: tuple[Role, ...] = ("time", "time_part", "fraction", "offset")
URL_ROLES: tuple[Role, ...] = ("request", "url", "path", "query")
# The fields that each column is made from.
ROLES: dict[str, tuple[Role, ...]] = {
    "time": TIME_ROLES,
    **dict.fromkeys(["ip", "peer_ip"], ("peer", "client", "forwarded")),
    "remote_user": ("remote_user",),
    "host": ("host",),
    "method": ("request", "method"),
    "url": URL_ROLES,
    "protocol": ("request", "protocol"),
    "status": ("status",),
    "bytes": ("bytes",),
    "referrer": ("referrer",),
    "user_agent": ("user_agent",),
    "duration_ms": ("duration", "phase", "end"),
    "logs_agent": (),
}
# These and the time decide whether a line is kept, so they are read whatever columns a job needs.
CHECKED: dict[Role, str] = {"status": "impossible status", "bytes": "impossible size", "peer": "impossible address"}


def fields_with(format: Format, *roles: Role) -> list[int]:
    return [index for index, field in enumerate(format.fields) if field.role in roles]


def fields_of(format: Format, column: str) -> list[int]:
    """The positions of the fields that a column is made from."""
    if column not in PARSED:
        field = find_field(column.removeprefix(OWN), format.extras)
        return [] if field is None else [format.extras[field]]
    if column == "host" and format.absolute_urls:
        return fields_with(format, *URL_ROLES)
    if column == "duration_ms" and format.with_role("end"):
        return fields_with(format, *ROLES[column], *TIME_ROLES)
    if column == "logs_agent" and format.agents_optional:
        return fields_with(format, "user_agent")
    return fields_with(format, *ROLES[column])


def request_fields(format: Format) -> list[int]:
    """The places of the fields that tell a request. One that a job asks for is in the format twice, and counts once."""
    places = {(field.inside, field.name): index for index, field in reversed(list(enumerate(format.fields)))}
    return sorted(index for (_, name), index in places.items() if name in format.request_fields)


def wanted_fields(format: Format, columns: Sequence[str]) -> list[int]:
    checked = [*fields_with(format, *TIME_ROLES, *CHECKED), *request_fields(format)]
    return sorted({*checked, *(index for column in columns for index in fields_of(format, column))})
