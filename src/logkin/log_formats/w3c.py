"""W3C extended logs (IIS, CloudFront and others), whose header says what the fields are."""

import re
from dataclasses import dataclass, replace
from functools import lru_cache

from logkin.log_formats.format import Field, Format

DIRECTIVE = re.compile(rb"#(Fields|Software|GMT-Offset):([^\n]*)")
DATE = Field("", "time_part", spelling="%Y-%m-%d")
CLOCK = Field("", "time_part", rank=1, spelling="%H:%M:%S%.f")
FIELDS = {
    **dict.fromkeys(["date", "date-local"], DATE),
    **dict.fromkeys(["time", "time-local"], CLOCK),
    "timestamp(ms)": Field("", "time"),
    **dict.fromkeys(["timestamp", "datetime", "date-time"], Field("", "time", rank=1)),
    "c-ip": Field("", "peer"),
    "cs-ip": Field("", "peer", rank=1),  # Akamai's
    **dict.fromkeys(["x-forwarded-for", "cs(x-forwarded-for)", "s-xff", "originalip"], Field("", "forwarded")),
    **dict.fromkeys(["cs(cf-connecting-ip)", "cs(true-client-ip)", "cs(x-real-ip)"], Field("", "forwarded", rank=1)),
    "cs(forwarded)": Field("", "forwarded", rank=2),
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
    **dict.fromkeys(["cs(referer)", "cs(referrer)", "cs-referer", "cs-referrer"], Field("", "referrer")),
    **dict.fromkeys(["cs(user-agent)", "cs-user-agent"], Field("", "user_agent", is_encoded=True)),
    "time-taken": Field("", "duration", rank=1, decimals_are_seconds=True),
    **dict.fromkeys(["timetakenms", "time-taken-ms"], Field("", "duration")),
}
# Milliseconds in one unit of time-taken, by #Software. The W3C draft says seconds; IIS, the usual writer, differs.
TIME_TAKEN = {"microsoft|iis": 1, "oracle.*web cache": 0.001, ".": 1000}
# Fields that tell the writer. CloudFront's standard logging v2 lets users choose any of its own.
IIS_FIELDS = re.compile("sc-substatus|sc-win32-status|s-sitename|s-computername")
CLOUDFRONT_FIELDS = re.compile(
    r"x-edge-.*|x-host-header|fle-.*|timestamp\(ms\)|distributionid|cs-protocol-version|time-to-first-byte"
    "|sc-content-len|sc-range-.*|origin-[fl]bl|cache-behavior-path-pattern"
)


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
        """The format that the header describes. None unless its fields are those of a web access log."""
        return _format(self)


@lru_cache(maxsize=256)
def _format(header: Header) -> Format | None:
    names = header.fields.split()
    is_cloudfront = any(CLOUDFRONT_FIELDS.fullmatch(name.lower()) for name in names)
    unit = 1000 if is_cloudfront else _time_taken_unit(header)
    fields = [replace(FIELDS.get(name.lower(), Field("")), name=name) for name in names]
    fields = [replace(field, milliseconds=unit) if field.name.lower() == "time-taken" else field for field in fields]
    if "date" in names and "time" in names:  # IIS can log the local pair as well
        fields = [Field(field.name) if field.name.endswith("-local") else field for field in fields]
    roles = [field.role for field in fields]
    has_date_and_clock = roles.count("time_part") == 2
    if not (has_date_and_clock or "time" in roles) or "status" not in roles or "path" not in roles:
        return None
    spare = "time" if has_date_and_clock else "time_part"
    fields = [Field(field.name) if field.role == spare else field for field in fields]
    offset = 0 if has_date_and_clock and "date" in names else None
    if stated := re.fullmatch(r"([+-])(\d\d):?(\d\d)", header.gmt_offset if has_date_and_clock else ""):
        offset = int(stated[1] + "1") * (int(stated[2]) * 60 + int(stated[3]))
    layout = tuple(token for field in fields for token in ("\t" if is_cloudfront else " ", field))[1:]
    name = "cloudfront" if is_cloudfront else "w3c"
    return Format(name, layout, "cloudfront" if is_cloudfront else "w3c", offset=offset)


def _time_taken_unit(header: Header) -> float | None:
    """The unit of `time-taken`. None if the header does not tell who wrote the log."""
    software = header.software.lower() or ("iis" if IIS_FIELDS.search(header.fields) else "")
    return next((unit for sign, unit in TIME_TAKEN.items() if re.search(sign, software)), None)
