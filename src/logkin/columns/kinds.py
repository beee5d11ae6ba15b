"""What kind of thing a request asks for."""

import mimetypes
from collections.abc import Iterable
from functools import cache

import polars as pl

from logkin.base.errors import UsageError, check_names
from logkin.base.text import glob_pattern, only_where
from logkin.columns.column import Column, Rules

KIND = pl.Enum(["page", "asset", "download", "feed", "api", "admin", "meta", "probe"])
# What other hits, or a hit's other fields, can show a request to be, and the kind that it then has.
REVISIONS = {"empty connection": "meta", "guessed script": "probe", "background call": "api"}
REVISION = pl.Enum(list(REVISIONS))
FEED_QUERY = "feed=|(?:flav|format|type|mod|output|view)=(?:rss|atom|feed)"
# Parameters that a page's scripts send, and links do not: jQuery's `_` and JSONP, Next.js's `_rsc`, WordPress's route.
CALL_QUERY = (
    "(?:^|[?&])(?:[a-z_-]*ajax[a-z_-]*=|[a-z_-]*action=(?:sync|poll|ajax|heartbeat)|(?:format|output)=(?:json|openapi)"
    "|_=[0-9]{10}|callback=(?:jQuery|jsonp)|_rsc=|rest_route=)"
)

MEDIA = "mp3 m4a m4b aac ogg oga opus wav flac wma mp4 m4v m4s ogv mov avi mkv webm flv wmv m3u8 mpd ts"

# The first row that matches gives the kind: (kind, what it looks at, a pattern or a list of extensions).
# A media type such as `video/` stands for its extensions. What is not HTTP is a probe, and the rest are pages.
KINDS = (
    ("meta", "path", r"^/\.well-known/[^.]|^\*$"),
    (
        "probe",
        "path",
        r"^[^/]|/\.[^/]|%2e%2e|\.\.[/\\%]|/wp-config|/eval-stdin\.php|/phpinfo|/etc/passwd"
        r"|^/+(?:cgi-bin/luci|boaform|hnap1|gponform|actuator|shell$|setup\.cgi|_ignition|_profiler)",
    ),
    ("probe", "extension", "env sql bak old orig swp ini pem key htpasswd"),
    (
        "meta",
        "path",
        r"^/(?:robots|ads|app-ads|humans|security|llms|llms-full)\.txt$|sitemap[^/]*\.(?:xml|txt|xsl)(?:\.gz)?$"
        r"|^/(?:crossdomain|browserconfig|opensearch)\.xml$|/wlwmanifest\.xml$|/manifest\.json$|\.webmanifest$"
        r"|^/(?:healthz?|health-?check|livez|readyz|ping|metrics|server-status|nginx_status)/?$",
    ),
    (
        "feed",
        "path",
        r"/(?:feeds?|rss2?|atom)(?:/(?:rss2?|atom)?/?|\.(?:xml|php|json))?$|/index\.xml$|\.(?:rss|atom|rdf)$",
    ),
    ("feed", "query", f"(?:^|&)(?:{FEED_QUERY})"),
    (
        "asset",
        "extension",
        "css js mjs cjs map wasm png jpg jpeg gif webp avif jxl svg svgz ico bmp cur woff woff2 ttf otf eot swf "
        "image/ font/ ts m4s",  # the last two are pieces of a stream, whose playlist is the download
    ),
    ("asset", "path", r"^/_next/(?:static|image)"),
    (
        "admin",
        "path",
        r"^/+(?:admin|administrator|phpmyadmin|pma|adminer|manager/html)(?:/|\.php|$)|/wp-(?:admin|login\.php|cron\.php)",
    ),
    (
        "api",
        "path",
        r"/(?:api|graphql|wp-json|ajax)(?:/|\.php|$)|/xmlrpc\.php|^/(?:v[0-9]+|rest|rpc|socket\.io)/"
        r"|^/v[0-9][-_][a-z]+(?:$|/.)",
    ),
    ("api", "extension", "json"),
    (
        "download",
        "extension",
        "pdf doc docx xls xlsx ppt pptx odt ods odp rtf epub mobi txt csv tsv xml ics log patch diff "
        "zip gz tgz bz2 xz zst 7z rar tar jar war whl gem deb rpm apk dmg pkg msi exe bin iso img torrent "
        f"psd tif tiff {MEDIA} audio/ video/",
    ),
    ("api", "query", CALL_QUERY),
)
NAMED_EXTENSIONS = {one for _, name, words in KINDS if name == "extension" for one in words.split() if "/" not in one}
NO_MEDIA = {"au"}  # as the end of a path, it is a domain's


def kind_rules(options: Iterable[str]) -> tuple[tuple[str, str], ...]:
    """`--kind KIND=GLOB` options as kinds and patterns."""
    rules = []
    for option in options:
        kind, equals, glob = option.partition("=")
        if not equals:
            raise UsageError(f"--kind takes KIND=GLOB, such as 'api=/data/*', not '{option}'.")
        check_names("kind", [kind], KIND.categories.to_list())
        rules.append((kind, glob_pattern(glob)))
    return tuple(rules)


@cache
def _extensions(words: str) -> list[str]:
    """Media types go by Python's own table, not by the machine's. An extension that `KINDS` names stays in its row."""
    media = tuple(word for word in words.split() if word.endswith("/"))
    known = (one for table in mimetypes.MimeTypes().types_map for one in table.items())
    of_media = {extension.removeprefix(".") for extension, name in known if name.startswith(media)}
    return [*words.split(), *sorted(of_media - NAMED_EXTENSIONS - NO_MEDIA)]


def _users_kind(_: pl.DataFrame, rules: Rules) -> pl.Expr:
    def matching(kind: str, pattern: str) -> pl.Expr:
        return pl.when(pl.col("path").str.contains(pattern) | pl.col("url").str.contains(pattern)).then(pl.lit(kind))

    return pl.coalesce(*(matching(*rule) for rule in rules.kinds), pl.lit(None, pl.String))


def _url_kind(hits: pl.DataFrame, _: Rules) -> pl.Expr:
    tests = [("probe", pl.col("url").is_null())]
    # Few paths match any pattern, and one search for them all spares the others a search for each.
    paths = hits["_lower_path"]
    is_special = paths.str.contains("|".join(pattern for _, name, pattern in KINDS if name == "path"))
    special = pl.lit(only_where(paths, is_special, lambda some: some))
    for kind, name, pattern in KINDS:
        text = special if name == "path" else pl.col(name)
        tests.append((kind, text.is_in(_extensions(pattern)) if name == "extension" else text.str.contains(pattern)))
    by_table = (pl.when(test).then(pl.lit(kind, KIND)) for kind, test in tests)
    return pl.coalesce("_users_kind", *by_table, pl.lit("page", KIND))


def _kind(*_: object) -> pl.Expr:
    return pl.coalesce(pl.col("_revision").replace_strict(REVISIONS, default=None, return_dtype=KIND), "_first_kind")


COLUMNS = (
    Column("_users_kind", KIND, "", ("url", "path"), _users_kind),
    Column("_url_kind", KIND, "", ("url", "_users_kind", "_lower_path", "query", "extension"), _url_kind),
    Column("_has_call_query", pl.Boolean, "", ("query",), lambda *_: pl.col("query").str.contains(CALL_QUERY)),
    # Before any revision.
    Column("_first_kind", KIND, "", ("_url_kind", "_logs_url"), lambda *_: pl.when("_logs_url").then("_url_kind")),
    Column(
        "kind",
        KIND,
        "page, asset, download, feed, api, admin, meta or probe. Null if the log has no URLs.",
        ("_first_kind", "_revision"),
        _kind,
    ),
)
