"""What was asked for."""

from collections.abc import Iterable

import polars as pl

from logkin.columns.column import Column, Derive, Rules
from logkin.errors import UsageError, check_names
from logkin.text import glob_pattern, only_where, patch

KIND = pl.Enum(["page", "asset", "download", "feed", "api", "admin", "meta", "probe"])
STATUS_CLASS = pl.Enum([f"{digit}xx" for digit in range(10)])
FEED_QUERY = "feed=|(?:flav|format|type|mod|output|view)=(?:rss|atom|feed)"

# The first row that matches gives the kind: (kind, what it looks at, a pattern or a list of extensions).
# A request that is not HTTP is a probe, and all others are pages.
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
        "css js mjs cjs map wasm png jpg jpeg gif webp avif svg svgz ico bmp cur woff woff2 ttf otf eot swf",
    ),
    ("asset", "path", r"^/_next/(?:static|image)"),
    (
        "admin",
        "path",
        r"^/+(?:admin|administrator|phpmyadmin|pma|adminer|manager/html)(?:/|\.php|$)|/wp-(?:admin|login\.php|cron\.php)",
    ),
    ("api", "path", r"/(?:api|graphql|wp-json|ajax)(?:/|\.php|$)|/xmlrpc\.php|^/(?:v[0-9]+|rest|rpc|socket\.io)/"),
    ("api", "extension", "json"),
    (
        "download",
        "extension",
        "pdf doc docx xls xlsx ppt pptx odt ods odp rtf epub mobi txt csv tsv xml ics log patch diff "
        "zip gz tgz bz2 xz zst 7z rar tar jar war whl gem deb rpm apk dmg pkg msi exe bin iso img torrent "
        "mp3 m4a ogg opus wav flac mp4 m4v mov avi mkv webm flv wmv m3u8 ts psd tif tiff",
    ),
)
# A path segment that names one thing among many: a number, a UUID, or a long run of hex digits.
ID = r"[0-9]+|(?i:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{12,}|[0-7][0-9a-hjkmnp-tv-z]{25})"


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


def _path(hits: pl.DataFrame, _: Rules) -> pl.Series:
    path = hits["_url_parts"].struct.field("field_0")
    absolute = ~path.str.starts_with("/")  # as proxies are asked: http://host/path
    return patch(path, absolute, lambda some: some.str.replace("^(?i)https?://[^/]*/?", "/"))


def _kind(hits: pl.DataFrame, rules: Rules) -> pl.Expr:
    tests = [(kind, pl.col("path").str.contains(one) | pl.col("url").str.contains(one)) for kind, one in rules.kinds]
    tests.append(("probe", pl.col("url").is_null()))
    # Few paths match any pattern, and one search for them all spares the others a search for each.
    paths = hits["_lower_path"]
    is_special = paths.str.contains("|".join(pattern for _, name, pattern in KINDS if name == "path"))
    special = pl.lit(only_where(paths, is_special, lambda some: some))
    for kind, name, pattern in KINDS:
        text = special if name == "path" else pl.col(name)
        tests.append((kind, text.is_in(pattern.split()) if name == "extension" else text.str.contains(pattern)))
    return pl.coalesce(*(pl.when(test).then(pl.lit(kind, KIND)) for kind, test in tests), pl.lit("page", KIND))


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


def _is_page_view(*_: object) -> pl.Expr:
    return (pl.col("_is_get") & (pl.col("kind") == "page") & pl.col("_delivered") & ~pl.col("is_bot")).fill_null(False)


STATUS = pl.col("status")
DELIVERED = (STATUS.is_between(200, 299) & (STATUS != 206)) | (STATUS == 304)

COLUMNS = (
    Column("_url_parts", pl.Struct, "", ("url",), lambda *_: pl.col("url").str.splitn("?", 2)),
    Column("path", pl.String, "The URL without its query.", ("_url_parts",), _path),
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
    Column("_url_kind", KIND, "", ("url", "path", "_lower_path", "query", "extension"), _kind),
    Column(
        "kind",
        KIND,
        "page, asset, download, feed, api, admin, meta or probe. Null if the log has no URLs.",
        ("_url_kind", "_logs_url"),
        lambda *_: pl.when("_logs_url").then("_url_kind"),
    ),
    Column("_succeeded", pl.Boolean, "", ("status", "_logs_status"), _by_status(STATUS < 400)),
    Column("_delivered", pl.Boolean, "", ("status", "_logs_status"), _by_status(DELIVERED)),
    Column("_failed", pl.Boolean, "", ("status",), lambda *_: STATUS >= 400),
    # A request that is not HTTP has no method either, but it is no page.
    Column("_is_get", pl.Boolean, "", ("method",), lambda *_: pl.col("method").fill_null("GET") == "GET"),
    Column(
        "is_page_view",
        pl.Boolean,
        "A GET of kind `page`, with status 304 or 2xx but not 206, not by a bot.",
        ("_is_get", "kind", "_delivered", "is_bot"),
        _is_page_view,
    ),
    Column(
        "_is_visitors_view",  # without addresses, one visitor cannot be told from another
        pl.Boolean,
        "",
        ("is_page_view", "_logs_ip"),
        lambda *_: pl.col("is_page_view") & pl.col("_logs_ip"),
    ),
)
