"""Which agents are bots, what they are called, and what they are for."""

import json
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

import polars as pl

from logkin.base.errors import UsageError
from logkin.base.packages import package_file
from logkin.base.text import on_distinct, only_where, patch
from logkin.columns.agent import LONGEST
from logkin.columns.column import Column, Derive, Rules, first_match

BROWSER_START = (
    r"^(?:Mozilla/[0-9.]+ ?(?:\[[\w-]+\] )?\(|Opera/|Lynx/|w3m/|E?Links[ /]|Dillo/|NetSurf/|Midori/"
    r"|UCWEB|MQQBrowser/|SogouMobileBrowser|Nokia|BlackBerry|DoCoMo/)"
)
BROWSER_ENGINE = r"Gecko|WebKit|MSIE|Trident|Opera|KHTML|Konqueror|WinNT|Win9|UCBrowser|^[^M]|^M[^o]"
WORDS = (
    "bot(?:[^a-z]|$)|bots|spider|crawl|slurp|feed|rss|fetch|probe|scan|scrap|monitor|check|preview|archiver"
    "|favicon|headless|phantomjs|lighthouse|inspect|validator|survey|http-?client|python|java/|libwww|mozlila|jndi:"
)
ADDRESS = r"https?://|www\.|[a-z0-9._+-]+@[a-z0-9-]+\.[a-z]{2,}|\{email\}"  # the last, once masked
NAMES = (
    rf"(?i)([a-z0-9_.-]*(?:{WORDS.replace('(?:[^a-z]|$)', '')})[a-z_-]*)",
    r"compatible; ?([A-Za-z][A-Za-z0-9_ .-]*)",
    r"^Mozilla/[0-9.]+ +([A-Za-z][A-Za-z0-9_.-]*)",
    r"^[^A-Za-z0-9]*([A-Za-z][A-Za-z0-9_ .-]*?)(?:[ /]v?[0-9]|[/;(,]|$)",
)
# Phones and browsers whose names would pass for a bot's.
NOT_BOTS = r"(?i)cubot|power ?bot|elephone|oscan|sogou(?:mobilebrowser|mse|search|explorer)"
# Apps that play sound and film for a person, and the servers of some, which fetch for nobody in particular.
PLAYERS = (
    r"(?i)AppleCoreMedia/|ExoPlayer|AndroidXMedia3|stagefright/|GStreamer|\bVLC/|^mpv\b|Kodi/|Winamp|foobar2000"
    r"|NSPlayer/|Windows-Media-Player|QuickTime|^iTunes/|^Podcasts?/|^Spotify/|Overcast|Pocket ?Casts|AntennaPod"
    r"|Podcast ?Addict|Castro\b|Castbox|Podbean/|Podverse|Podimo|Podkicker|Podcast ?(?:Republic|Guru)|Player ?FM"
    r"|Downcast/|BeyondPod|gPodder|Snipd|Fountain/|Deezer|Amazon ?Music|AlexaMediaPlayer|iHeartRadio|TuneIn|Sonos|Roku/"
    r"|^Dalvik/|^AndroidDownloadManager/"
)
PLAYERS_SERVERS = r"(?i)bot\b|crawl|spider|feed ?(?:parser|fetch|update)|podcast sync|subscribers|^Spotify/1\.0$"
# Why a client is a bot: its agent, or a sign in conduct/rules.py.
REASON = pl.Enum(
    [
        "agent",
        "scanner",
        "password guessing",
        "flood",
        "clockwork",
        "robots.txt",
        "scraper",
        "referrer spam",
        "changing agent",
        "malformed agent",
        "outdated agent",
        "prefetch",
        "cloud",
        "no assets",
    ]
)
IS_PLAYING = pl.col("_is_player") & (
    pl.col("_target").eq_missing("media")
    | pl.col("_first_kind").eq_missing("download")
    | pl.col("status").eq_missing(206)
)
KIND_BY_REASON = {"scanner": "scanner", "password guessing": "scanner", "clockwork": "monitor"}

SEO_TOOLS = (
    "ahrefs|semrush|mj12bot|dotbot|rogerbot|blexbot|barkrowler|serpstat|sistrix|seokicks|seobility|sitebulb|oncrawl"
    "|siteaudit|siteexplorer|linkdex|megaindex|woorank|deepcrawl|botify|searchmetrics|ezooms"
)
# Each kind: its tags in the crawler list, and words that give it away otherwise. The first that fits wins.
KINDS = {
    "AI crawler": (["ai-crawler"], r"gpt|claude|anthropic|openai|perplexity|\bllm"),
    "search": (["search-engine"], "search"),
    "scanner": (["scanner"], "scan|zgrab|nmap|nuclei|nikto|sqlmap|censys|expanse|probe|mozlila|jndi:|hello,? world"),
    "feed": (["feed-reader"], "feed|rss|reader|podcast|subscriber|liferea|simplepie|newsb|xianguo"),
    "monitor": (["monitoring"], "monitor|uptime|check|ping|health|prometheus|zabbix|nagios|jiankong|dummy connection"),
    "SEO": ([], rf"seo\b|backlink|{SEO_TOOLS}"),  # the list tags all that it cannot place as `seo`
    "preview": (["social-preview"], "preview"),
    "script": (
        ["http-library", "browser-automation"],
        r"http-?client|python|java\b|curl|wget|perl|ruby|php|node|axios|okhttp|headless|powershell|requests",
    ),
}
# Agents that the list or the words would put in the wrong kind.
EXCEPTIONS = {"monitor": "(?i)kube-probe|healthcheck|uptime", "script": "^WordPress/"}


def bot_rules(patterns: Iterable[str]) -> tuple[str, ...]:
    for pattern in patterns:
        try:
            pl.Series([""]).str.contains(pattern)
        except pl.exceptions.PolarsError:
            raise UsageError(f"--bot '{pattern}' is no regular expression. Put a \\ before ( [ + and ?.") from None
    return tuple(f"(?i:{pattern})" for pattern in patterns)


@cache
def _crawlers() -> Any:
    return json.loads(package_file("crawleruseragents", "crawler-user-agents.json").read_bytes())


@cache
def _listed(*tags: str) -> str:
    """One pattern for the crawler list, or for its entries with these tags."""
    return "|".join(one["pattern"] for one in _crawlers() if not tags or set(tags) & set(one.get("tags", ())))


def _agent_is_bot(hits: pl.DataFrame, rules: Rules) -> pl.Series:
    agents = hits["user_agent"]
    plain = patch(agents, agents.str.contains(NOT_BOTS), lambda some: some.str.replace_all(NOT_BOTS, ""))
    is_bot = ~agents.str.contains(BROWSER_START) | ~agents.str.contains(BROWSER_ENGINE)
    is_bot |= plain.str.to_lowercase().str.contains(f"{WORDS}|{ADDRESS}") | plain.str.contains(_listed())
    for pattern in rules.bots:
        is_bot |= agents.str.contains(pattern)
    return is_bot


def _first_found(agents: pl.Series, *ways: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """For each agent what the first way finds. A way sees only the agents that those before it left."""
    found = agents.clear(len(agents))
    for way in ways:
        if len(rows := found.is_null().arg_true()):
            found = found.scatter(rows, way(agents.gather(rows)))
    return found


def _for_bots(describe: Callable[[pl.Series, Rules], pl.Series]) -> Derive:
    def derive(hits: pl.DataFrame, rules: Rules) -> pl.Series:
        def described(agents: pl.Series) -> pl.Series:
            # Builds, counters and ids make agents differ without saying what they are.
            alike = agents.str.head(LONGEST).str.replace_all("[0-9]{4,}|[0-9a-f-]{16,}", "0")
            return on_distinct(alike, lambda distinct: describe(distinct, rules))

        return only_where(hits["user_agent"], hits["_agent_is_bot"], described)

    return derive


def _listed_name(words: pl.Series, rules: Rules) -> pl.Series:
    """The whole word in which the crawler list matches."""
    word, found = pl.col("words"), pl.col("found")
    frame = words.to_frame("words").with_columns(found=word.str.extract("|".join([*rules.bots, _listed()]), 0))
    before, after = (word.str.split(found).list.get(side, null_on_oob=True) for side in (0, 1))
    whole = (
        before.str.reverse().str.extract("^[A-Za-z0-9_-]*", 0).str.reverse()
        + found
        + after.str.extract("^[A-Za-z_-]*", 0)
    )
    return frame.select(whole.str.extract("[A-Za-z0-9][^/;(),]*", 0)).to_series()


def _name(agents: pl.Series, rules: Rules) -> pl.Series:
    """The word of the agent that gives it away, else its first word, else the domain in it."""

    def way(find: Callable[[pl.Series], pl.Series]) -> Callable[[pl.Series], pl.Series]:
        def name(some: pl.Series) -> pl.Series:
            words = some.str.replace_all(
                r"(?i-u)\+?(?:https?://|www\.)(?u:[^ ;)])*|[\w.+-]+(?:@|%40)[\w.-]+|\{email\}", " "
            )
            return find(words).str.head(60).str.strip_chars(" .-_/").str.extract("^(?:|Mozilla|MSIE.*)$|(.+)")

        return name

    return _first_found(
        agents,
        way(lambda words: _listed_name(words, rules)),
        *(way(lambda words, pattern=pattern: words.str.extract(pattern)) for pattern in NAMES),  # type: ignore[misc]
        lambda some: some.str.extract(r"(?i)(?:https?://(?:www\.)?|www\.|@)([a-z0-9.-]+)").fill_null("(unnamed)"),
    )


def _kind(agents: pl.Series, _: Rules) -> pl.Series:
    def way(table: dict[str, str]) -> Callable[[pl.Series], pl.Series]:
        return lambda some: pl.select(first_match(pl.lit(some), table)).to_series()

    listed = {kind: _listed(*tags) for kind, (tags, _) in KINDS.items() if tags}
    worded = {kind: f"(?i){words}" for kind, (_, words) in KINDS.items()}
    return _first_found(agents, way(EXCEPTIONS), way(listed), way(worded)).fill_null("other")


def _reason(*_: object) -> pl.Expr:
    """A connection that a browser opened and did not use has no agent. One who listens is a bot only if hostile."""
    by_conduct = pl.when("logs_agent").then("_conduct")
    if_hostile = pl.when(by_conduct.is_in(["scanner", "flood"])).then(by_conduct)
    reason = pl.when(IS_PLAYING).then(if_hostile).when("_is_declared_bot").then(pl.lit("agent", REASON))
    return pl.when(pl.col("_revision").ne_missing("empty connection")).then(reason.otherwise(by_conduct))


def _is_player(*_: object) -> pl.Expr:
    agent = pl.col("user_agent")
    return (pl.col("_agent_is_bot") & agent.str.contains(PLAYERS) & ~agent.str.contains(PLAYERS_SERVERS)).fill_null(
        False
    )


def _of_bots(name: str, without_agent: str, by_conduct: pl.Expr) -> pl.Expr:
    """A bot's value in a column. `name` has that of its agent."""
    is_disguised = pl.col("bot_reason") != "agent"
    return pl.when(is_disguised).then(by_conduct).when("is_bot").then(pl.col(name).fill_null(without_agent))


REASON_TEXT = pl.col("bot_reason").cast(pl.String)
COLUMNS = (
    Column("_agent_is_bot", pl.Boolean, "", ("user_agent",), _agent_is_bot),
    Column("_is_player", pl.Boolean, "", ("user_agent", "_agent_is_bot"), _is_player),
    Column("_bot", pl.String, "", ("user_agent", "_agent_is_bot"), _for_bots(_name)),
    Column("_bot_kind", pl.String, "", ("user_agent", "_agent_is_bot"), _for_bots(_kind)),
    Column(
        "_is_declared_bot",
        pl.Boolean,
        "",
        ("_agent_is_bot", "logs_agent"),
        lambda *_: pl.col("_agent_is_bot").fill_null(pl.col("logs_agent")),
    ),
    Column(
        "is_bot",
        pl.Boolean,
        "Whether the client is a bot, by its agent or by its conduct that day.",
        ("bot_reason",),
        lambda *_: pl.col("bot_reason").is_not_null(),
    ),
    Column(
        "bot_reason",
        REASON,
        "The evidence: `agent`, or the strongest sign in its conduct. Null for a person.",
        ("_is_declared_bot", "logs_agent", "_conduct", "_revision", "_is_player", "_target", "_first_kind", "status"),
        _reason,
    ),
    Column(
        "bot",
        pl.String,
        "The bot's name. One with a browser's agent is called by its reason, as in `(scraper)`.",
        ("is_bot", "bot_reason", "_bot"),
        lambda *_: _of_bots("_bot", "(no agent)", "(" + REASON_TEXT + ")"),
    ),
    Column(
        "bot_kind",
        pl.String,
        "search, AI crawler, SEO, monitor, feed, script, scanner, preview or other.",
        ("is_bot", "bot_reason", "_bot_kind"),
        lambda *_: _of_bots("_bot_kind", "other", REASON_TEXT.replace_strict(KIND_BY_REASON, default="other")),
        choices=(*KINDS, "other"),
    ),
)
