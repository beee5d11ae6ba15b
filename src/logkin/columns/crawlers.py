"""Whether a crawler is who it says, and which AI assistant it works for."""

from dataclasses import dataclass

import polars as pl

from logkin.addresses.networks import in_networks, is_address, networks
from logkin.base.text import only_where
from logkin.columns.column import Column, Rules, first_match

LARGE_CLOUDS = ("Amazon AWS", "Google Cloud", "Microsoft Azure", "GitHub")  # GitHub's runners have Azure's ranges


@dataclass(frozen=True)
class Operator:
    """Ranges change and logs are old, so a crawler is a fake only outside all that its operator may have had."""

    agents: str  # a pattern for its crawlers' names
    ranges: str = ""  # its own, beside those that the list of providers has under its name
    clouds: tuple[str, ...] = ()  # in which it rents addresses, as anyone can
    other_ranges: str = ""  # that it has crawled from, or has rented out
    personal: str = ""  # those of its agents that also run on people's own devices


# Each has its name as a provider.
OPERATORS = {
    "Google": Operator(
        "Googlebot|GoogleOther|Google-InspectionTool|(?:AdsBot|Storebot|Mediapartners|APIs|Feedfetcher)-Google",
        clouds=("Google Cloud",),
    ),
    "Microsoft": Operator(
        "bingbot|msnbot|BingPreview|adidxbot",
        "13.66.139.0/24 40.77.167.0/24 40.77.188.0/22 40.77.202.0/24 52.167.144.0/24 157.55.39.0/24 207.46.13.0/24",
        ("Microsoft Azure", "GitHub"),
        "64.4.0.0/18 65.52.0.0/14 131.107.0.0/16 131.253.0.0/16 157.54.0.0/15 157.56.0.0/14 199.30.16.0/20 "
        "207.46.0.0/16 207.68.128.0/18",
    ),
    "Apple": Operator("Applebot", "17.0.0.0/8"),
    "OpenAI": Operator("GPTBot|OAI-SearchBot|ChatGPT-User", clouds=LARGE_CLOUDS),
    "Anthropic": Operator("ClaudeBot|Claude-(?:User|SearchBot)", "160.79.104.0/21", LARGE_CLOUDS, personal="-User"),
    "Perplexity": Operator("PerplexityBot|Perplexity-User", clouds=LARGE_CLOUDS, personal="-User"),
    "DuckDuckGo": Operator("DuckDuckBot|DuckAssistBot", clouds=LARGE_CLOUDS),
    "Amazon": Operator("Amazonbot", clouds=LARGE_CLOUDS),
    "Common Crawl": Operator("CCBot", clouds=LARGE_CLOUDS, other_ranges="38.107.0.0/16"),
    "Meta": Operator("meta-external|facebookexternalhit", other_ranges="57.141.0.0/16", personal="facebook"),
}
# For each assistant in sources.py, the crawlers that fetch for it.
ASSISTANTS = {
    "ChatGPT": "GPTBot|OAI-SearchBot|ChatGPT",
    "Claude": "Claude|anthropic",
    "DeepSeek": "DeepSeek",
    "Duck.ai": "DuckAssist",
    "Gemini": "Gemini|Google-(?:Extended|NotebookLM|Agent|CloudVertex)",
    "Grok": "Grok|xAI",
    "Le Chat": "Mistral",
    "Meta AI": "meta-external|meta-webindexer|FacebookBot",
    "Perplexity": "Perplexity",
    "Phind": "Phind",
    "You.com": "YouBot",
}


def _operator(*_: object) -> pl.Expr:
    """Other programs say that they are `like Googlebot`, or name its robots.txt group in a link."""
    agent = pl.col("user_agent").str.replace_all(r"(?i)\b(?:like|not) [a-z -]+|https?://[^ ;)]*", "")
    return first_match(agent, {name: rf"(?i)\b(?:{one.agents})" for name, one in OPERATORS.items()})


def _is_personal(*_: object) -> pl.Expr:
    agent, operator = pl.col("user_agent"), pl.col("_operator")
    personal = {name: one.personal for name, one in OPERATORS.items() if one.personal}
    return pl.any_horizontal((operator == name) & agent.str.contains(words) for name, words in personal.items())


def _comes_from_operator(hits: pl.DataFrame, _: Rules) -> pl.Series:
    found = pl.repeat(None, len(hits), dtype=pl.Boolean, eager=True)
    for (name,), own in hits.with_row_index().drop_nulls("_operator").partition_by("_operator", as_dict=True).items():
        operator, addresses, provider = OPERATORS[name], own["ip"], pl.col("provider")
        is_own = provider.eq_missing(name) | in_networks(addresses, networks(operator.ranges.split()))
        may_be_own = (
            provider.is_in(operator.clouds).fill_null(False)
            | in_networks(addresses, networks(operator.other_ranges.split()))
            | pl.col("_is_personal")
            | pl.col("_network_kind").eq_missing("CDN")
            | ~is_address(addresses)
        )
        verdicts = own.select(pl.when(is_own).then(True).when(~may_be_own).then(False))
        found = found.scatter(own["index"], verdicts.to_series())
    return found


def _assistant(hits: pl.DataFrame, _: Rules) -> pl.Series:
    def named(agents: pl.Series) -> pl.Series:
        return pl.select(first_match(pl.lit(agents), {name: f"(?i){one}" for name, one in ASSISTANTS.items()}))[:, 0]

    return only_where(hits["user_agent"], hits["_bot_kind"] == "AI crawler", named)


COLUMNS = (
    Column("_operator", pl.String, "", ("user_agent",), _operator),
    Column("_is_personal", pl.Boolean, "", ("user_agent", "_operator"), _is_personal),
    Column(
        "_comes_from_operator",
        pl.Boolean,
        "",
        ("_operator", "_is_personal", "ip", "provider", "_network_kind"),
        _comes_from_operator,
    ),
    Column(
        "is_verified",
        pl.Boolean,
        "Whether a crawler came from its operator's networks. Null if these are unknown, or a proxy hides them.",
        ("_comes_from_operator", "_is_relayed", "is_bot"),
        lambda *_: pl.when(pl.col("is_bot") & ~pl.col("_is_relayed")).then("_comes_from_operator"),
    ),
    Column(
        "assistant",
        pl.String,
        "The AI assistant that a crawler fetches for, by the name that `source` has for it.",
        ("user_agent", "_bot_kind"),
        _assistant,
    ),
)
