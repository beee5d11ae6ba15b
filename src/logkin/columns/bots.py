"""Which agents are bots, what they are called, and what they are for."""

from collections.abc import Iterable
from functools import cache

import polars as pl

from logkin.columns.column import Column, Rules, first_match
from logkin.errors import UsageError
from logkin.text import patch

BROWSER_START = (
    r"^(?:Mozilla/[0-9.]+ ?(?:\[[\w-]+\] )?\(|Opera/|Lynx/|w3m/|E?Links[ /]|Dillo/|NetSurf/|Midori/"
    r"|UCWEB|MQQBrowser/|Nokia|BlackBerry|DoCoMo/)"
)
BROWSER_ENGINE = r"Gecko|WebKit|MSIE|Trident|Opera|KHTML|Konqueror|WinNT|Win9|UCBrowser|^[^M]|^M[^o]"
WORDS = (
    "bot(?:[^a-z]|$)|bots|spider|crawl|slurp|feed|rss|fetch|probe|scan|scrap|monitor|check|preview|archiver"
    "|headless|phantomjs|lighthouse|inspect|validator|survey|http-?client|python|java/|libwww|mozlila|jndi:"
)
ADDRESS = r"https?://|www\.|[a-z0-9._+-]+@[a-z0-9-]+\.[a-z]{2,}"
# Phones whose names would pass for a bot's.
NOT_BOTS = r"(?i)cubot|power ?bot|elephone|oscan"

# Each kind: its tags in the crawler list, and words that give it away otherwise. The first that fits wins.
KINDS = {
    "AI crawler": (["ai-crawler"], r"gpt|claude|anthropic|openai|perplexity|\bllm"),
    "search": (["search-engine"], "search"),
    "scanner": (["scanner"], "scan|zgrab|nmap|nuclei|nikto|sqlmap|censys|expanse|probe|mozlila|jndi:|hello,? world"),
    "feed": (["feed-reader"], "feed|rss|reader|podcast|subscriber|liferea|simplepie|newsb|xianguo"),
    "monitor": (["monitoring"], "monitor|uptime|check|ping|health|prometheus|zabbix|nagios|jiankong|dummy connection"),
    "SEO": (["seo"], r"seo\b|backlink"),
    "preview": (["social-preview"], "preview"),
    "script": (
        ["http-library", "browser-automation"],
        r"http-?client|python|java\b|curl|wget|perl|ruby|php|node|axios|okhttp|headless|powershell|requests",
    ),
}
# Agents that the list or the words would put in the wrong kind.
EXCEPTIONS = {"monitor": "(?i)kube-probe|healthcheck", "script": "^WordPress/"}


def bot_rules(patterns: Iterable[str]) -> tuple[str, ...]:
    for pattern in patterns:
        try:
            pl.Series([""]).str.contains(pattern)
        except pl.exceptions.PolarsError:
            raise UsageError(f"--bot '{pattern}' is no regular expression. Put a \\ before ( [ + and ?.") from None
    return tuple(f"(?i:{pattern})" for pattern in patterns)


@cache
def _listed(*tags: str) -> str:
    """One pattern for the crawler list, or for its entries with these tags."""
    from crawleruseragents import CRAWLER_USER_AGENTS_DATA as crawlers

    return "|".join(one["pattern"] for one in crawlers if not tags or set(tags) & set(one.get("tags", ())))


def _agent_is_bot(hits: pl.DataFrame, rules: Rules) -> pl.Series:
    agents = hits["user_agent"]
    is_bot = ~agents.str.contains(BROWSER_START) | ~agents.str.contains(BROWSER_ENGINE)
    suspect = agents.str.to_lowercase().str.contains(f"{WORDS}|{ADDRESS}")
    plain = agents.filter(suspect).str.replace_all(NOT_BOTS, "").str.to_lowercase()
    is_bot |= patch(suspect, suspect, lambda _: plain.str.contains(f"{WORDS}|{ADDRESS}"))
    for pattern in (_listed(), *rules.bots):
        is_bot |= agents.str.contains(pattern)
    return is_bot


def _bot_agents(hits: pl.DataFrame) -> pl.Expr:
    return pl.when("_agent_is_bot").then(pl.lit(hits["user_agent"]).str.head(1024))


def _name(hits: pl.DataFrame, rules: Rules) -> pl.Expr:
    """The word of the agent that gives it away, else its first word."""
    agent = _bot_agents(hits)
    words = agent.str.replace_all(r"(?i)\+?(?:https?://|www\.)[^ ;)]*|[\w.+-]+@[\w.-]+", " ")
    known = "|".join([*rules.bots, _listed()])
    start = words.str.find(known)
    found = words.str.extract(known, 0)
    word_start = words.str.head(start).str.extract(r"[A-Za-z0-9_-]*$", 0)
    word_end = words.str.slice(start + found.str.len_chars()).str.extract(r"^[A-Za-z_-]*", 0)
    listed = (word_start + found + word_end).str.extract(r"[A-Za-z0-9][^/;(),]*", 0)
    candidates = [
        listed,
        words.str.extract(rf"(?i)[a-z0-9_.-]*(?:{WORDS.replace('(?:[^a-z]|$)', '')})[a-z_-]*", 0).str.strip_suffix("/"),
        words.str.extract(r"compatible; ?([A-Za-z][\w .-]*)").replace("MSIE", None).str.replace("^MSIE.*", ""),
        words.str.extract(r"^Mozilla/[0-9.]+ +([A-Za-z][\w.-]*)"),
        words.str.extract(r"^\W*([A-Za-z][A-Za-z0-9_ .-]*?)(?:[ /]v?[0-9]|[/;(,]|$)").replace("Mozilla", None),
        agent.str.extract(r"(?i)(?:https?://(?:www\.)?|www\.|@)([a-z0-9.-]+)"),
    ]
    names = (one.str.head(60).str.strip_chars(" .-_").replace("", None) for one in candidates)
    return pl.when("_agent_is_bot").then(pl.coalesce(*names, pl.lit("(unnamed)")))


def _kind(hits: pl.DataFrame, _: Rules) -> pl.Expr:
    agent = _bot_agents(hits)
    listed = first_match(agent, {kind: _listed(*tags) for kind, (tags, _) in KINDS.items()})
    worded = first_match(agent.str.to_lowercase(), {kind: words for kind, (_, words) in KINDS.items()})
    return pl.when("_agent_is_bot").then(pl.coalesce(first_match(agent, EXCEPTIONS), listed, worded, pl.lit("other")))


def _of_bots(name: str, without_agent: str) -> pl.Expr:
    """A bot's value in a column, where a bot may also be one because it sent no agent."""
    return pl.when("is_bot").then(pl.col(name).fill_null(without_agent))


COLUMNS = (
    Column("_agent_is_bot", pl.Boolean, "", ("user_agent",), _agent_is_bot),
    Column("_bot", pl.String, "", ("user_agent", "_agent_is_bot"), _name),
    Column("_bot_kind", pl.String, "", ("user_agent", "_agent_is_bot"), _kind),
    Column(
        "is_bot",
        pl.Boolean,
        "Whether the agent is a known crawler, is unlike a browser's, or is missing from a log that has agents.",
        ("_agent_is_bot", "logs_agent"),
        lambda *_: pl.col("_agent_is_bot").fill_null(pl.col("logs_agent")),
    ),
    Column("bot", pl.String, "The bot's name.", ("is_bot", "_bot"), lambda *_: _of_bots("_bot", "(no agent)")),
    Column(
        "bot_kind",
        pl.String,
        "search, AI crawler, SEO, monitor, feed, script, scanner, preview or other.",
        ("is_bot", "_bot_kind"),
        lambda *_: _of_bots("_bot_kind", "other"),
    ),
)
