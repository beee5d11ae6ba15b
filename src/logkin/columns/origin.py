"""Where a request came from: its referrer and its campaign tags."""

from typing import Any

import polars as pl

from logkin.addresses import is_address
from logkin.columns.column import Column, Derive, Rules, first_match
from logkin.files.packages import package_text
from logkin.text import decode_hex, on_distinct, only_where

CHANNEL = pl.Enum(["direct", "search", "social", "AI assistant", "campaign", "referral", "internal"])
COUNTRY = r"(?:com?\.)?[a-z]{2,3}"
# For each channel, its sources and patterns for their domains. A subdomain matches too, and the first match wins.
SOURCES = {
    "AI assistant": {
        "ChatGPT": r"chatgpt\.com|chat\.openai\.com|com\.openai\.chatgpt",
        "Claude": r"claude\.ai",
        "Copilot": r"copilot\.microsoft\.com|copilot\.com|copilot\.cloud\.microsoft",
        "DeepSeek": r"deepseek\.com",
        "Duck.ai": r"duck\.ai",
        "Gemini": r"(?:gemini|bard|notebooklm)\.google\.com",
        "Grok": r"grok\.com",
        "Le Chat": r"chat\.mistral\.ai",
        "Meta AI": r"meta\.ai",
        "Perplexity": r"perplexity\.ai",
        "Phind": r"phind\.com",
        "Poe": r"poe\.com",
        "Qwen": r"qwen\.ai",
        "You.com": r"you\.com",
    },
    "search": {
        # Google, Yahoo and others also run mail, documents and forums, which are no searches.
        "Google": rf"^(?:www\.|encrypted\.|images\.|news\.|cse\.)?google\.{COUNTRY}"
        r"|com\.google\.android\.googlequicksearchbox",
        "Bing": r"bing\.com",
        "DuckDuckGo": r"duckduckgo\.com",
        "Yahoo": rf"search\.yahoo\.{COUNTRY}|^(?:www\.)?yahoo\.{COUNTRY}",
        "Baidu": r"^(?:www\.|m\.|wap\.|image\.)?baidu\.com",
        "Yandex": rf"^(?:www\.|m\.|images\.)?yandex\.{COUNTRY}|ya\.ru",
        "Brave": r"search\.brave\.com",
        "Ecosia": r"ecosia\.org",
        "Qwant": r"qwant\.com",
        "Startpage": r"startpage\.com",
        "Kagi": r"kagi\.com",
        "Mojeek": r"mojeek\.com",
        "Naver": r"search\.naver\.com",
        "Daum": r"search\.daum\.net",
        "Seznam": r"search\.seznam\.cz",
        "Sogou": r"sogou\.com|soso\.com",
        "360 Search": r"so\.com|so\.360\.cn",
        "Shenma": r"sm\.cn",
        "Ask": r"ask\.com",
        "AOL": r"search\.aol\.com",
    },
    "social": {
        "Facebook": r"facebook\.com|fb\.com|fb\.me|messenger\.com",
        "Instagram": r"instagram\.com",
        "Threads": r"threads\.(?:net|com)",
        "X": r"t\.co|x\.com|twitter\.com",
        "Bluesky": r"bsky\.app",
        "Mastodon": r"mastodon\.[a-z]+|mstdn\.[a-z]+|fosstodon\.org|hachyderm\.io",
        "LinkedIn": r"linkedin\.com|lnkd\.in|com\.linkedin\.android",
        "Reddit": r"reddit\.com|redd\.it|com\.reddit\.frontpage",
        "Hacker News": r"news\.ycombinator\.com",
        "Lobsters": r"lobste\.rs",
        "YouTube": r"youtube\.com|youtu\.be",
        "TikTok": r"tiktok\.com|douyin\.com",
        "Pinterest": rf"pinterest\.{COUNTRY}",
        "Tumblr": r"tumblr\.com",
        "Quora": r"quora\.com",
        "Snapchat": r"snapchat\.com",
        "Discord": r"discord\.com",
        "Telegram": r"t\.me|telegram\.org|org\.telegram\.messenger",
        "WhatsApp": r"whatsapp\.com|wa\.me",
        "VK": r"vk\.(?:com|ru)",
        "Weibo": r"weibo\.(?:com|cn)|t\.cn",
        "Zhihu": r"zhihu\.com",
        "Douban": r"douban\.com",
    },
}
NAMES = {name: rf"(?:^|\.)(?:{pattern})$" for sources in SOURCES.values() for name, pattern in sources.items()}
CHANNELS = {name: channel for channel, sources in SOURCES.items() for name in sources}


def _public_suffixes(names: pl.Series) -> Any:
    """The list, with only the rules that can apply to these names. Reading all would slow a small job down."""
    from publicsuffixlist import PublicSuffixList

    rules = pl.Series(package_text("publicsuffixlist", "public_suffix_list.dat").split("\n"))
    names = names.str.to_lowercase().str.strip_suffix(".")
    if not names.str.contains("xn--|[^ -~]").any():  # such names have two spellings
        last_label, last_two = "[^.!]*$", r"(?:[^.!]*\.)?[^.!]*$"
        top = names.str.extract(last_label, 0).unique()
        endings = pl.concat([top, "*." + top, names.str.extract(last_two, 0)])
        rules = rules.filter(rules.str.extract(last_two, 0).is_in(endings.implode()))
    return PublicSuffixList(rules)


def registrable(hosts: pl.Series) -> pl.Series:
    """The domain that someone registered: example.co.uk for www.example.co.uk. An address stays as it is."""

    def domains(names: pl.Series) -> pl.Series:
        found = pl.Series(map(_public_suffixes(names).privatesuffix, names), dtype=pl.String)
        return names.zip_with(is_address(names) | found.is_null(), found)

    return on_distinct(hosts, domains) if hosts.count() else hosts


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


def known_source(domains: pl.Series) -> pl.Series:
    def name(distinct: pl.Series) -> pl.Series:
        known = distinct.str.contains("|".join(NAMES.values()))
        return only_where(distinct, known, lambda some: pl.select(first_match(pl.lit(some), NAMES)).to_series())

    return on_distinct(domains, name)


def _tag(name: str) -> Derive:
    def read(queries: pl.Series) -> pl.Series:
        value = queries.str.extract(f"(?:^|&|&amp;){name}=([^&#]+)")
        return decode_hex(value.str.replace_all("+", " ", literal=True), "%")

    return lambda hits, _: only_where(hits["query"], hits["query"].str.contains(name, literal=True), read)


def _is_internal(_: pl.DataFrame, rules: Rules) -> pl.Expr:
    site = pl.col("_referrer_site")
    return pl.any_horizontal(site == pl.col("_host_site"), *(site == own for own in rules.sites)).fill_null(False)


def _tag_name(hits: pl.DataFrame, _: Rules) -> pl.Series:
    """An email address is no source, whatever its domain."""
    tags = hits["utm_source"]
    return only_where(tags, ~tags.str.contains("@", literal=True), known_source)


def _tag_channel(*_: object) -> pl.Expr:
    """Assistants tag their own links, as in utm_source=chatgpt.com. That is no campaign of the site's."""
    is_assistant = pl.col("_tag_name").is_in(list(SOURCES["AI assistant"]))
    is_tagged = pl.any_horizontal(pl.col("utm_source", "utm_medium", "utm_campaign").is_not_null())
    return pl.when(is_assistant).then(pl.lit("AI assistant")).when(is_tagged).then(pl.lit("campaign"))


def _referrer_channel(*_: object) -> pl.Expr:
    other = pl.when(pl.col("referrer_domain").is_null()).then(pl.lit("direct")).otherwise(pl.lit("referral"))
    return pl.col("_referrer_name").replace_strict(CHANNELS, default=None).fill_null(other)


def _channel(*_: object) -> pl.Expr:
    return (
        pl.when(~pl.col("_logs_referrer"))
        .then(pl.lit(None, CHANNEL))
        .when("_is_internal")
        .then(pl.lit("internal", CHANNEL))
        .otherwise(pl.coalesce("_tag_channel", "_referrer_channel"))
    )


def _source(*_: object) -> pl.Expr:
    return pl.when(~pl.col("_is_internal")).then(pl.coalesce("_tag_source", "_referrer_source"))


TAGS = ("utm_source", "utm_medium", "utm_campaign")
COLUMNS = (
    Column(
        "referrer_domain",
        pl.String,
        "The referrer's host, in lower case and without a port.",
        ("referrer",),
        lambda hits, _: host_of(hits["referrer"]),
    ),
    *(Column(tag, pl.String, f"The URL's `{tag}` parameter, decoded.", ("query",), _tag(tag)) for tag in TAGS),
    Column("_referrer_site", pl.String, "", ("referrer_domain",), lambda hits, _: registrable(hits["referrer_domain"])),
    Column("_host_site", pl.String, "", ("host",), lambda hits, _: registrable(hits["host"])),
    Column("_is_internal", pl.Boolean, "", ("_referrer_site", "_host_site"), _is_internal),
    Column(
        "_referrer_name", pl.String, "", ("referrer_domain",), lambda hits, _: known_source(hits["referrer_domain"])
    ),
    Column("_referrer_channel", CHANNEL, "", ("_referrer_name", "referrer_domain"), _referrer_channel),
    Column(
        "_referrer_source",
        pl.String,
        "",
        ("_referrer_name", "referrer_domain"),
        lambda *_: pl.col("_referrer_name").fill_null(pl.col("referrer_domain").str.strip_prefix("www.")),
    ),
    Column("_tag_name", pl.String, "", ("utm_source",), _tag_name),
    Column("_tag_channel", CHANNEL, "", ("_tag_name", *TAGS), _tag_channel),
    Column(
        "_tag_source", pl.String, "", ("_tag_name", "utm_source"), lambda *_: pl.coalesce("_tag_name", "utm_source")
    ),
    Column(
        "channel",
        CHANNEL,
        "direct, search, social, AI assistant, campaign, referral or internal. Null if the log has no referrers.",
        ("_is_internal", "_tag_channel", "_referrer_channel", "_logs_referrer"),
        _channel,
    ),
    Column(
        "source",
        pl.String,
        "`utm_source`, else the referring site's name or domain. Null if direct or internal.",
        ("_is_internal", "_tag_source", "_referrer_source"),
        _source,
    ),
)
