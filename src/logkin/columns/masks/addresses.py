"""IP addresses in text, told from versions, dates and names. In doubt, it is an address."""

from typing import Literal, TypeAlias

import polars as pl

from logkin.base.text import patch
from logkin.columns.masks.matches import AFTER, BEFORE, MATCH, replace_matches

# What the text is. A host has no versions, and an agent is full of them.
Setting: TypeAlias = Literal["host", "agent", "other"]

OCTET = "(?:25[0-5]|2[0-4][0-9]|[01][0-9]{2}|[1-9]?[0-9])"
GROUP = "[0-9A-Fa-f]{1,4}"
MAY_BE_IPV6 = rf"::|--|__|[0-9A-Fa-f]{{4}}(?:[:_-]{GROUP}){{7}}|ip6\.arpa"
CLUE = r"[0-9](?:[._-][0-9]{1,3}){2}[._-][0-9]|" + MAY_BE_IPV6

# What stands before or after four numbers, and says which of the two they are.
ADDRESS_WORD = r"(?:^|[^A-Za-z])(?i-u:ip|ips|ipv4|addr|address|host|client|whois|lookup|from|for|ping)[ /:=_-]?$"
URL_HOST = r"//[A-Za-z0-9._-]*$"
PORT = r"^:[0-9]"
DOMAIN = r"^[A-Za-z0-9-]*\.(?:[A-Za-z0-9-]+\.[A-Za-z]{2}|(?:com|net|org)(?-u:\b))"
VERSION_WORD = r"(?:^|[^A-Za-z])(?i-u:v|rv|ver|versions?|releases?|tags?|docs?|downloads?|changelog)[ /:=_-]?$"
SOFTWARE = r"(?i-u)^(?:[._-]\w+)*\.(?:js|css|jar|war|tar|tgz|zip|gem|whl|deb|rpm|nupkg|apk|dmg|exe|msi)\b"
PRODUCT = r"[A-Za-z0-9](?:/v?|@)$|[A-Za-z]$|(?-u:\b)rv:$"  # RFC 9110, 10.1.5: product = token "/" version
URL_PATH = r"//[^ ;)]*$"


def without_addresses(text: pl.Series, setting: Setting) -> pl.Series:
    """Text in which each address is masked, as in /whois/192.0.2.0."""
    text = patch(text, text.str.contains(MAY_BE_IPV6), _without_ipv6)
    text = _without_dotted(text, setting)
    for joint in "-_":
        text = _without_spelled(text, joint, setting)
    return text


def _is_named_address(setting: Setting) -> pl.Expr:
    if setting == "host":
        return pl.lit(True)
    is_alone = (BEFORE == "") & (AFTER == "")
    return is_alone | BEFORE.str.contains(f"{ADDRESS_WORD}|{URL_HOST}") | AFTER.str.contains(PORT)


def _is_version(setting: Setting) -> pl.Expr:
    is_tiny = MATCH.str.contains(r"^(?:[0-9]\.){3}[0-9](?:\.|$)")
    is_small = MATCH.str.contains(r"^(?:[0-9]{1,2}\.){3}")
    is_of_software = BEFORE.str.contains("[A-Za-z0-9][_@-]?$") & AFTER.str.contains(SOFTWARE)
    is_of_package = BEFORE.str.contains("/[A-Za-z0-9._-]+@$") & AFTER.str.starts_with("/")
    # As in /rails/6.1.7.10. One address in 6,000 looks so.
    is_low = MATCH.str.contains(r"^(?:[1-9]|1[1-9]|2[0-9])\.[0-9]\.[0-9]\.") & BEFORE.str.contains("[A-Za-z][/-]$")
    is_low &= ~AFTER.str.contains(DOMAIN)
    is_version = is_tiny | is_low | (is_small & (BEFORE.str.contains(VERSION_WORD) | is_of_software | is_of_package))
    if setting == "agent":
        return is_version | (BEFORE.str.contains(PRODUCT) & ~BEFORE.str.contains(URL_PATH))
    return is_version


def _without_dotted(text: pl.Series, setting: Setting) -> pl.Series:
    # A longer run of numbers is a version, unless it goes on with a port or a time.
    could_be = MATCH.str.contains(rf"^(?:{OCTET}\.){{3}}{OCTET}(?:$|\.[0-9]{{3}})")
    is_address = could_be & (_is_named_address(setting) | ~_is_version(setting))
    network = MATCH.str.replace(r"^((?:[0-9]+\.){3})[0-9]+", "${1}0")
    # A host's name may have the numbers backwards, as 9.2.0.192.in-addr.arpa does, so none of them is kept.
    masked = pl.when(AFTER.str.contains(DOMAIN)).then(pl.lit("0.0.0.0")).otherwise(network)
    return replace_matches(text, r"[0-9]+(?:\.[0-9]+){3,}", where=is_address, by=masked)


def _without_spelled(text: pl.Series, joint: str, setting: Setting) -> pl.Series:
    """Mask addresses such as ec2-192-0-2-9. Slugs and dates have smaller numbers, or more or fewer than four."""
    name = f"[A-Za-z][0-9]+{joint}"  # the 2 of ec2 is no part of the address
    run = f"[0-9]+(?:{joint}[0-9]+){{3,}}"
    four = f"(?:{OCTET}{joint}){{3}}{OCTET}"
    has_four = MATCH.str.contains(f"(?:^|{joint}){four}(?:$|{joint})")
    is_four = MATCH.str.contains(f"^(?:{name})?{four}$")
    is_named = _is_named_address(setting) | AFTER.str.contains(DOMAIN) | MATCH.str.starts_with("c2-")
    is_address = (has_four & is_named) | (is_four & MATCH.str.contains("[12][0-9]{2}"))
    masked = MATCH.str.extract(f"^(?:{name})?", 0) + joint.join("0000")
    return replace_matches(text, f"(?:{name})?{run}", where=is_address, by=masked)


def _without_ipv6(text: pl.Series) -> pl.Series:
    """Clients' addresses lie in 2000::/3, fc00::/7 or fe80::/64, and names such as Feed::Atom do not."""
    text = text.str.replace_all(_ipv6(f"(?:[23][0-9a-f]|f[cd])[0-9a-f]{{2}}:{GROUP}", ":"), "${1}::")
    text = text.str.replace_all(rf"(?i-u)\b(fe80|f[cd]00)::{GROUP}(?::{GROUP})*", "${1}::")
    for joint in "-_":
        # What starts like a date is none.
        start = f"(?:200[13]{joint}[0-9a-f]{{3,4}}|2[4-9a-f][0-9a-f]{{2}}{joint}{GROUP})"
        text = text.str.replace_all(_ipv6(start, joint) + r"\b", "${1}" + joint * 2)
    return text.str.replace_all(r"(?i-u)(?:[0-9a-f]\.){20}((?:[0-9a-f]\.){12}ip6\.arpa)", "${1}")


def _ipv6(first_two: str, joint: str) -> str:
    """A pattern for an address with these first two groups. It captures the /48."""
    more = f"(?:{joint}{GROUP})"
    shortened = rf"{more}*{joint}{joint}(?:{GROUP}{more}*(?:(?:\.[0-9]+){{3}})?)?"
    return f"(?i-u)({first_two}{more}?)(?:{shortened}|{more}{{5}})"
