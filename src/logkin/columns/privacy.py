"""What is taken out of values that others will see."""

from collections.abc import Callable, Iterable

import polars as pl

from logkin.addresses import mask
from logkin.columns import COLUMNS
from logkin.hits import Coded, Hits
from logkin.text import patch
from logkin.threads import for_each

WHOLE_IPV4 = r"(?-u:\b)([0-9]{1,3}\.[0-9]{1,3}\.[0-9]{1,3}\.)[0-9]{1,3}(?-u:\b)"
MAY_HOLD_ADDRESS = r"\.[0-9]{1,3}\.[0-9]{1,3}\.[0-9]|::|:(?:[0-9a-fA-F]{1,4}:){6}"
GROUP = "[0-9a-fA-F]{1,4}"
WHOLE_IPV6 = rf"(?-u:\b)((?:{GROUP}:){{1,3}})(?:(?:{GROUP}:)*:[0-9a-fA-F:]*|(?:{GROUP}:){{4}}{GROUP})"


def without_addresses(text: pl.Series) -> pl.Series:
    """Text in which any address is masked, as in /whois/192.0.2.0."""

    def masked(some: pl.Series) -> pl.Series:
        return some.str.replace_all(WHOLE_IPV4, "${1}0").str.replace_all(WHOLE_IPV6, "${1}:")

    return patch(text, text.str.contains(MAY_HOLD_ADDRESS), masked)


def without_secrets(urls: pl.Series) -> pl.Series:
    """URLs without query, fragment, session parameter, user name or address."""

    def bare(some: pl.Series) -> pl.Series:
        return some.str.replace(r"(?is)(?:[?#]|;jsessionid=).*", "").str.replace("^([^/]*//)[^/]*@", "${1}")

    return without_addresses(patch(urls, urls.str.contains("[?#;@]"), bare))


def _nothing(text: pl.Series) -> pl.Series:
    return text.clear(len(text))


def _agent(agents: pl.Series) -> pl.Series:
    """A version such as Chrome/120.0.0.1 looks like an address, but follows a product's slash."""
    pattern = r"((?:^|[ ;(\[=]|//)[0-9]{1,3}\.[0-9]{1,3}\.[0-9]{1,3}\.)[0-9]{1,3}(?-u:\b)"
    return agents.str.replace_all(pattern, "${1}0")


MASKS: dict[str, Callable[[pl.Series], pl.Series]] = {
    **dict.fromkeys(["ip", "peer_ip"], mask),
    **dict.fromkeys(["remote_user", "query"], _nothing),
    **dict.fromkeys(["url", "referrer", "path", "route"], without_secrets),
    **dict.fromkeys(["host", "referrer_domain", "source", "bot"], without_addresses),
    **dict.fromkeys(["utm_source", "utm_medium", "utm_campaign"], without_addresses),
    "user_agent": _agent,
}


def hide(hits: Hits, names: Iterable[str], *, keep_extras: bool = False) -> Hits:
    """The hits with these columns masked. A format's own fields are emptied, or with `keep_extras` masked as URLs."""

    def masked(name: str) -> Coded:
        change = MASKS.get(name) if name in COLUMNS else without_secrets if keep_extras else _nothing
        return hits[name].map(change) if change else hits[name]

    return hits.with_columns(for_each(masked, names, len(hits)))
