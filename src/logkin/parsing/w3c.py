"""W3C extended logs (IIS, CloudFront and others), whose header says what the fields are."""

import re
from dataclasses import dataclass, replace
from functools import lru_cache

from logkin.parsing.format import Field, Format

DIRECTIVE = re.compile(rb"#(Fields|Software|GMT-Offset):([^\n]*)")
DATE = Field("", "time_part", spelling="%Y-%m-%d")
CLOCK = Field("", "time_part", rank=1, spelling="%H:%M:%S%.f")
FIELDS = {
    **dict.fromkeys(["date", "date-local"], DATE),
    **dict.fromkeys(["time", "time-local"], CLOCK),
    "c-ip": Field("", "peer"),
    **dict.fromkeys(["x-forwarded-for", "cs(x-forwarded-for)", "s-xff", "originalip"], Field("", "forwarded")),
    **dict.fromkeys(["cs-username", "c-auth-id"], Field("", "remote_user")),
    "x-host-header": Field("", "host"),
    **dict.fromkeys(["cs-host", "cs(host)"], Field("", "host", rank=1)),
    "cs-method": Field("", "method"),
    "cs-uri-stem": Field("", "path"),
    "cs-uri": Field("", "path", rank=1),
    "cs-uri-query": Field("", "query"),
    **dict.fromkeys(["cs-version", "cs-protocol-version"], Field("", "protocol")),
    **dict.fromkeys(["sc-status", "c-status"], Field("", "status")),
    **dict.fromkeys(["sc-bytes", "bytes"], Field("", "bytes")),
    **dict.fromkeys(["cs(referer)", "cs(referrer)"], Field("", "referrer")),
    "cs(user-agent)": Field("", "user_agent"),
    "time-taken": Field("", "duration", rank=1),
    "timetakenms": Field("", "duration"),
}
# Milliseconds in one unit of time-taken, by #Software. The W3C draft says seconds; IIS, the usual writer, differs.
TIME_TAKEN = {"^$|microsoft|iis": 1, "oracle.*web cache": 0.001, "": 1000}


@dataclass(frozen=True)
class Header:
    """The directives in force at some point of a file."""

    fields: str = ""
    software: str = ""
    gmt_offset: str = ""

    def after(self, directive: re.Match[bytes]) -> "Header":
        name, value = (part.decode(errors="replace").strip() for part in directive.groups())
        return replace(self, **{name.lower().replace("-", "_"): value})

    @property
    def format(self) -> Format | None:
        """None unless the fields are those of a web access log."""
        return _format(self)


@lru_cache(maxsize=256)
def _format(header: Header) -> Format | None:
    names = header.fields.split()
    is_cloudfront = "x-edge-location" in names
    unit = next(unit for sign, unit in TIME_TAKEN.items() if re.search(sign, header.software.lower()))
    fields = [replace(FIELDS.get(name.lower(), Field("")), name=name) for name in names]
    fields = [
        replace(field, milliseconds=1000 if is_cloudfront else unit) if field.name == "time-taken" else field
        for field in fields
    ]
    if "date" in names and "time" in names:  # IIS can log the local pair as well
        fields = [Field(field.name) if field.name.endswith("-local") else field for field in fields]
    roles = [field.role for field in fields]
    if roles.count("time_part") != 2 or "status" not in roles or "path" not in roles:
        return None
    offset = None if "date" not in names else 0
    if stated := re.fullmatch(r"([+-])(\d\d):?(\d\d)", header.gmt_offset):
        offset = int(stated[1] + "1") * (int(stated[2]) * 60 + int(stated[3]))
    layout = tuple(token for field in fields for token in ("\t" if is_cloudfront else " ", field))[1:]
    name = "cloudfront" if is_cloudfront else "w3c"
    return Format(name, layout, "cloudfront" if is_cloudfront else "w3c", offset=offset)
