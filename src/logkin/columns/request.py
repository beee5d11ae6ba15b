"""What was asked for."""

import polars as pl

from logkin.base.notices import CONTROL_CHARACTER
from logkin.base.text import decode_hex, on_distinct, patch
from logkin.columns.column import Column, Derive, Rules

STATUS_CLASS = pl.Enum([f"{digit}xx" for digit in range(10)])
# A path segment that names one thing among many: a number, a UUID, or a long run of hex digits.
ID = r"[0-9]+|(?i:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{12,}|[0-7][0-9a-hjkmnp-tv-z]{25})"


def host_of(urls: pl.Series) -> pl.Series:
    """The host of each URL, in lower case and without a port. The scheme may be missing."""

    def host(starts: pl.Series) -> pl.Series:
        with_scheme = r"^(?:[a-z][a-z0-9+.-]*:)?//(?:[^/?#]*@)?(\[[0-9a-f:.]+\]|[^/?#:@\s]+)"
        pattern = rf"{with_scheme}|^([a-z0-9-]+(?:\.[a-z0-9-]+)+)(?:[/?#:]|$)"
        either = starts.str.to_lowercase().str.extract_groups(pattern).struct.unnest()
        return either["1"].fill_null(either["2"]).str.strip_chars("[]")

    # Few URLs differ before their third slash, so the pattern runs on few values.
    parts = urls.str.splitn("/", 4).struct.unnest()
    starts = parts.select(pl.concat_str(parts.columns[:3], separator="/", ignore_nulls=True)).to_series()
    return on_distinct(starts, host)


def without_host(starts: pl.Series) -> pl.Series:
    """The paths of URLs that end before their query. Proxies are asked for http://host/path."""
    return patch(starts, ~starts.str.starts_with("/"), lambda some: some.str.replace("^(?i)https?://[^/]*/?", "/"))


def readable(paths: pl.Series) -> pl.Series:
    """A path stays as it is if it is no UTF-8, or would hold a character that can mislead a terminal or a reader."""

    def decode(some: pl.Series) -> pl.Series:
        decoded = decode_hex(some, "%")
        return some.zip_with(decoded.str.contains(f"{CONTROL_CHARACTER}|[\u061c\u200e\u200f\ufffd]"), decoded)

    return patch(paths, paths.str.contains("%", literal=True), decode)


def one_spelling(paths: pl.Series) -> pl.Series:
    """Paths that are equal once they are `readable` become equal. They stay the same to read."""
    has_escape = paths.str.contains("%", literal=True)
    return patch(paths, has_escape, lambda some: readable(some).str.replace_all("%", "%25", literal=True))


def _extension(*_: object) -> pl.Expr:
    return pl.col("_lower_path").str.extract(r"\.(?:[a-z][a-z0-9]{0,7}|7z|3gp)$", 0).str.slice(1)


def _route(hits: pl.DataFrame, _: Rules) -> pl.Series:
    def route(paths: pl.Series) -> pl.Series:
        # Neighbouring ids share a slash, which one pass can match only once.
        for _ in range(2):
            paths = paths.str.replace_all(rf"/(?:{ID})((?:\.[a-z]{{2,5}})?(?:/|$))", "/{id}${1}")
        return paths

    paths = hits["path"]
    paths = patch(paths, paths.str.contains("//", literal=True), lambda some: some.str.replace_all("//+", "/"))
    return patch(paths, paths.str.contains(rf"/(?:{ID})(?:[/.]|$)"), route)


def _by_status(test: pl.Expr) -> Derive:
    """Every request of a log without statuses passes. One that got no response, in a log that has them, does not."""
    return lambda *_: test.fill_null(~pl.col("_logs_status"))


def _is_view(kind: str, is_person: pl.Expr) -> Derive:
    return lambda *_: pl.all_horizontal("_is_get", "_delivered", pl.col(kind) == "page", is_person).fill_null(False)


def _is_download(*_: object) -> pl.Expr:
    is_sent = STATUS.is_in([200, 206]).fill_null(~pl.col("_logs_status"))
    return pl.all_horizontal("_is_get", is_sent, pl.col("kind") == "download", ~pl.col("is_bot")).fill_null(False)


def _file_key(*_: object) -> pl.Expr:
    """A hash of a download's path, which still tells files apart once --anonymize has masked their paths."""
    return pl.when(pl.col("_url_kind") == "download").then(pl.col("path").hash())


STATUS = pl.col("status")
DELIVERED = (STATUS.is_between(200, 299) & (STATUS != 206)) | (STATUS == 304)

COLUMNS = (
    Column("_url_parts", pl.Struct, "", ("url",), lambda *_: pl.col("url").str.splitn("?", 2)),
    Column(
        "path",
        pl.String,
        "The URL without its query.",
        ("_url_parts",),
        lambda hits, _: without_host(hits["_url_parts"].struct.field("field_0")),
    ),
    Column(
        "readable_path",
        pl.String,
        "The path with its percent-encoding undone.",
        ("path",),
        lambda hits, _: readable(hits["path"]),
    ),
    Column("_lower_path", pl.String, "", ("path",), lambda *_: pl.col("path").str.to_lowercase()),
    Column(
        "query",
        pl.String,
        "What follows the URL's `?`.",
        ("_url_parts",),
        lambda *_: pl.col("_url_parts").struct.field("field_1").replace("", None),
    ),
    Column("route", pl.String, "The path with each id as `{id}`, and repeated slashes as one.", ("path",), _route),
    Column("extension", pl.String, "The path's file extension, in lower case.", ("_lower_path",), _extension),
    Column(
        "status_class",
        STATUS_CLASS,
        "2xx, 3xx, 4xx and so on.",
        ("status",),
        lambda *_: pl.lit(STATUS_CLASS.categories.cast(STATUS_CLASS)).gather(pl.col("status") // 100),
    ),
    Column("_succeeded", pl.Boolean, "", ("status", "_logs_status"), _by_status(STATUS < 400)),
    Column("_delivered", pl.Boolean, "", ("status", "_logs_status"), _by_status(DELIVERED)),
    Column("_failed", pl.Boolean, "", ("status",), lambda *_: STATUS >= 400),
    Column("_is_2xx", pl.Boolean, "", ("status",), lambda *_: STATUS.is_between(200, 299)),
    Column("_is_server_error", pl.Boolean, "", ("status",), lambda *_: STATUS.is_between(500, 599)),
    # A request that is not HTTP has no method either, but it is no page.
    Column("_is_get", pl.Boolean, "", ("method",), lambda *_: pl.col("method").fill_null("GET") == "GET"),
    Column(
        "_may_be_view",  # as far as one line shows
        pl.Boolean,
        "",
        ("_is_get", "_delivered", "_first_kind", "_is_declared_bot"),
        _is_view("_first_kind", ~pl.col("_is_declared_bot")),
    ),
    Column(
        "is_page_view",
        pl.Boolean,
        "A GET of kind `page`, with status 304 or 2xx but not 206, not by a bot.",
        ("_is_get", "_delivered", "kind", "is_bot"),
        _is_view("kind", ~pl.col("is_bot")),
    ),
    Column(
        "_is_set_aside",  # a page view, but for its client's conduct
        pl.Boolean,
        "",
        ("_is_get", "_delivered", "kind", "bot_reason"),
        _is_view("kind", pl.col("bot_reason") != "agent"),
    ),
    Column("_is_download", pl.Boolean, "", ("_is_get", "status", "_logs_status", "kind", "is_bot"), _is_download),
    Column("_file_key", pl.UInt64, "", ("path", "_url_kind"), _file_key),
    Column(
        "_is_visitors_view",  # without addresses, one visitor cannot be told from another
        pl.Boolean,
        "",
        ("is_page_view", "_logs_ip"),
        lambda *_: pl.col("is_page_view") & pl.col("_logs_ip"),
    ),
)
