"""A log's host, from a name such as `example.com-ssl_log` or `vhosts/example.com/logs/access_log`."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import polars as pl

from logkin.base.text import decode_lines
from logkin.columns.column import is_name
from logkin.columns.request import host_of
from logkin.columns.sources import known_source
from logkin.files.blocks import blocks, open_stream
from logkin.hits import Hits
from logkin.hits.groups import per_value
from logkin.ledger.names import without_rotation
from logkin.parsing.log import Log
from logkin.parsing.parse import MAX_LINE, parse

NAMED_HOST = "_named_host"  # it stands in for a missing `host` only once copies are found, which go by what was logged
OF_A_LOG, OF_ALL_ROTATIONS = 2 << 20, 16 << 20  # bytes that are searched for a referrer
LEAST_SHARE = 0.2  # of the referrers that are no known source, for a domain to be the log's own
WORDS = "(?:access|log|logs|ssl|https?|nginx|apache2?|httpd)"
NO_DOMAINS = rf"\.(?:{WORDS}|access[_-]log|txt|out|jsonl?|ndjson|[ct]sv|tar|tgz|zip|gz|bz2|xz|zst|d)(?![a-z0-9])"


def site_in(path: str, domains: Iterable[str]) -> str | None:
    """The domain that stands last in a path, as a whole. `example.com` is not in `blog.example.com.log`.

    cPanel puts the account's main domain after that of an added site, as in `example.com.example.net-ssl_log`.
    """
    text, found = re.sub(NO_DOMAINS, "/", without_rotation(path).lower()), list[re.Match[str]]()
    for domain in domains:
        name = rf"((?:www\.)?{re.escape(domain.removeprefix('www.'))})"
        goes_on, later_domain = r"[a-z0-9]|\.[a-z]+(?![a-z0-9-]*\.[a-z]{2})", r".*/[^/]*[a-z0-9]\.[a-z]{2,}[/-]"
        found += re.finditer(rf"(?:^|[/_-]|(?:^|[/_-]){WORDS}\.){name}(?!{goes_on}|{later_domain})", text)
    return max(found, key=lambda match: (match.end(), len(match[1])))[1] if found else None


def with_named_hosts(hits: Hits) -> Hits:
    if NAMED_HOST not in hits:
        return hits
    hosts = per_value(hits.select(["host", NAMED_HOST]), lambda values: values.select(pl.coalesce(pl.all())))
    return hits.with_columns({"host": hosts["host"].distinct()})


def named_sites(logs: Sequence[Log]) -> frozenset[str]:
    """The domains in these logs' paths that their own referrers confirm."""
    rotations = defaultdict[str, list[Log]](list)
    for log in logs:
        if log.dialect and "referrer" not in log.dialect.lacks and not log.source.is_read_once:
            rotations[without_rotation(log.source.full_name)].append(log)
    named = (path for path in rotations if re.search(r"[a-z0-9]\.[a-z]{2}", re.sub(NO_DOMAINS, "/", path.lower())))
    return frozenset(filter(None, (site_in(path, set(_referring_domains(path, rotations[path]))) for path in named)))


def _referring_domains(path: str, logs: Sequence[Log]) -> Iterator[str]:
    """The domains of a log's path that are usual referrers in its first lines. A log that has hosts gives none."""
    total = 0
    for log in sorted(logs, key=lambda log: -(log.source.size or 0)):
        assert log.dialect
        with open_stream(log.source, log.parsing.encoding) as stream:
            size = 0
            for block in blocks(stream, MAX_LINE, most=OF_A_LOG):
                hits = parse(decode_lines(block), log.dialect, log.parsing, ["time", "host", "referrer"]).hits
                if hits["host"].count():
                    return
                domains = _usual_domains(hits["referrer"])
                yield from (in_path := [one for one in domains if one.removeprefix("www.") in path.lower()])
                size, total = size + len(block), total + len(block)
                if (size > OF_A_LOG // 32 and site_in(path, in_path)) or total > OF_ALL_ROTATIONS:
                    return
                if size > OF_A_LOG:
                    break


def _usual_domains(referrers: pl.Series) -> list[str]:
    """A site's own pages are among its usual referrers. A folder such as `github.com` may refer some too."""
    domains = host_of(referrers).drop_nulls()
    counts = domains.filter(known_source(domains).is_null()).rename("domain").value_counts()
    usual = counts.filter(pl.col("count") >= LEAST_SHARE * pl.sum("count"))
    return [*filter(is_name, usual["domain"])]
