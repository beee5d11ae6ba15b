"""The request line, as in `GET /index.html HTTP/1.1`."""

import polars as pl

REQUEST_LINE = r"^([A-Za-z][A-Za-z_-]*) +(?:(.+?) +(HTTP/[0-9.]+)|((?:/|\*|https?://).*?)) *$"


def split_requests(lines: pl.Series, *, bare_paths: bool) -> dict[str, pl.Series]:
    """`method`, `url` and `protocol`, all null if the request is not HTTP."""
    parts = lines.str.splitn(" ", 3).struct.rename_fields(["method", "url", "protocol"]).struct.unnest()
    method, protocol = pl.col("method"), pl.col("protocol")
    usual = ((method == "GET") | (method == "POST") | (method == "HEAD")) & (
        (protocol == "HTTP/1.1") | (protocol == "HTTP/2.0") | (protocol == "HTTP/1.0")
    )
    odd = parts.select(~(usual & (pl.col("url") != "")).fill_null(False) & method.is_not_null()).to_series()
    if not len(rows := odd.arg_true()):
        return parts.to_dict()
    again = _by_pattern(lines.gather(rows), bare_paths=bare_paths)
    return {column.name: column.scatter(rows, again[column.name]) for column in parts}


def _by_pattern(lines: pl.Series, *, bare_paths: bool) -> pl.DataFrame:
    parts = lines.str.extract_groups(REQUEST_LINE).struct.unnest()
    other_protocol = pl.col("4").str.contains(r" [A-Z]+/[0-9.]+$").fill_null(False)
    bare = pl.when(lines.str.starts_with("/") & bare_paths).then(lines)
    return parts.select(
        method=pl.when(~other_protocol).then("1"),
        url=pl.when(~other_protocol).then(pl.coalesce("2", "4", bare)),
        protocol="3",
    )
