"""Client addresses: one spelling for each, networks, and masking."""

import math
import re
from collections.abc import Iterable
from functools import cache
from ipaddress import IPv4Address, IPv4Network, IPv6Network, ip_network
from itertools import groupby
from socket import AF_INET6, inet_ntop, inet_pton
from typing import TypeAlias

import polars as pl

from logkin.addresses.proxies import TRUSTED
from logkin.base.errors import UsageError
from logkin.base.text import on_distinct, only_where, patch

Networks: TypeAlias = tuple[IPv4Network | IPv6Network, ...]

IPV4 = r"[0-9]{1,3}\.[0-9]{1,3}\.[0-9]{1,3}\.[0-9]{1,3}"
HEX = "0123456789abcdef"
_GROUP = "(?:[1-9a-f][0-9a-f]{0,3}|0)"
# IPv6 is plainly in its normal spelling with eight groups, or at most six around `::`, unless zeros could be left out.
SPARE_ZEROS = r"^0:|:0:(?:0(?::|$)|:)|::0(?::|$)"
NORMAL = (
    rf"^(?:(?:{_GROUP}:){{7}}{_GROUP}|"
    + "|".join(rf"(?:{_GROUP}:){{{left}}}(?::{_GROUP}){{1,{6 - left}}}" for left in range(1, 6))
    + ")$"
)
PLAIN_PREFIX = "^[^:]+:[^:]+:[^0:][^:]*:"  # three groups that the /48 keeps as they are written

LOOPBACK = IPv4Address("127.0.0.1")
UNIX_SOCKET = "^unix(?::|$)"  # how nginx and HAProxy name a peer on one


def networks(ranges: Iterable[str]) -> Networks:
    try:
        return tuple(ip_network(one.strip(), strict=False) for one in ranges)
    except ValueError as error:
        raise UsageError(f"{error}. Write a range as 192.0.2.0/24 or 2001:db8::/32.") from None


@cache
def proxy_networks(trust_proxy: tuple[str, ...]) -> Networks:
    """The ranges whose X-Forwarded-For is believed: the usual ones, unless `none` is given, and the user's."""
    ranges = [one for value in trust_proxy for one in value.split(",")]
    usual = [] if "none" in ranges else " ".join(TRUSTED).split()
    return networks([*usual, *(one for one in ranges if one != "none")])


def is_odd(addresses: pl.Series) -> pl.Series:
    """False where `normalise` would plainly change nothing."""
    is_other = ~addresses.str.contains(f"^{IPV4}$").fill_null(True)  # most are IPv4, and spared the slower patterns
    others = addresses.filter(is_other)
    return patch(is_other, is_other, lambda _: ~others.str.contains(NORMAL) | others.str.contains(SPARE_ZEROS))


def normalise(addresses: pl.Series) -> pl.Series:
    """Addresses without port, brackets, zone or `::ffff:`, and IPv6 in its short form. Host names stay."""
    return patch(addresses, is_odd(addresses), lambda odd: on_distinct(odd, _respell))


def _respell(addresses: pl.Series) -> pl.Series:
    bare = addresses.str.strip_chars().str.replace(r"^\[([^\]]*)\].*$|^([^:]*):[0-9]+$", "${1}${2}")
    bare = bare.str.replace(rf"^[^:]*[g-z][^:]*:(?:[0-9]+:)?({IPV4})$", "${1}")  # grep puts a file's name first
    bare = bare.str.replace("%.*", "").str.replace(rf"({IPV4}):[0-9]+$", "${1}")
    return patch(bare, bare.str.contains(":", literal=True), lambda v6: pl.Series(map(_short_form, v6)))


def _short_form(address: str) -> str:
    for candidate in (address, re.sub(":[0-9]+$", "", address)):  # the second, if a port follows without brackets
        if number := packed(candidate):
            if number.startswith(bytes(10) + b"\xff\xff"):
                return ".".join(map(str, number[12:]))
            return inet_ntop(AF_INET6, number)
    return address


def packed(address: str) -> bytes:
    """The 16 bytes of an IPv6 address. Any other text has none."""
    try:
        return inet_pton(AF_INET6, address)
    except (OSError, ValueError):
        return b""


def is_address(addresses: pl.Series) -> pl.Series:
    """True for normalised addresses; false for host names and words such as `unknown`."""
    return addresses.str.contains(rf"^(?:{IPV4}|[0-9a-f]*:[0-9a-f]*:[0-9a-f:.]*)$")


def in_networks(addresses: pl.Series, ranges: Networks) -> pl.Series:
    """Whether each normalised address lies in one of the ranges."""
    return addresses.str.contains(networks_pattern(ranges)).fill_null(False)


def is_proxy(addresses: pl.Series, proxies: Networks) -> pl.Series:
    """Whether each normalised address is a trusted proxy's. A Unix socket is trusted as the loopback address is."""
    pattern = networks_pattern(proxies)
    if any(LOOPBACK in network for network in proxies):
        pattern += "|" + UNIX_SOCKET
    return addresses.str.contains(pattern).fill_null(False)


@cache
def networks_pattern(ranges: Networks) -> str:
    """A regular expression for the normalised addresses in these ranges.

    IPv4 ranges share their first octet, so that an address is held against few of them, however many there are.
    """
    choices = [_ipv6_pattern(one) for one in ranges if isinstance(one, IPv6Network)]
    dotted = sorted(_octet_patterns(one) for one in ranges if isinstance(one, IPv4Network))
    for first, group in groupby(dotted, key=lambda octets: octets[0]):
        rests = "|".join(r"\.".join(octets[1:]) for octets in group)
        choices.append(rf"{first}\.(?:{rests})")
    return f"^(?:{'|'.join(choices)})$" if choices else "$."


def _ends(network: IPv4Network | IPv6Network) -> tuple[bytes, bytes]:
    return network.network_address.packed, network.broadcast_address.packed


def _octet_patterns(network: IPv4Network | IPv6Network) -> list[str]:
    """A pattern for each of a network's last four bytes, written as in IPv4."""
    lowest, highest = _ends(network)
    return list(map(_octet_pattern, lowest[-4:], highest[-4:]))


@cache
def _octet_pattern(lowest: int, highest: int) -> str:
    if lowest == highest:
        return str(lowest)
    if highest - lowest == 255:
        return "[0-9]+"
    choices = []
    for tens in range(lowest // 10, highest // 10 + 1):
        first, last = max(lowest - 10 * tens, 0), min(highest - 10 * tens, 9)
        choices.append(f"{tens or ''}[{first}-{last}]")
    return f"(?:{'|'.join(choices)})"


def _ipv6_pattern(network: IPv6Network) -> str:
    """The groups that the prefix decides are all written out, or `::` starts among them and stands for some zeros."""
    lowest, highest = (end.hex(":", 2).split(":") for end in _ends(network))
    groups = list(map(_group_pattern, lowest, highest))
    decided = max(math.ceil(network.prefixlen / 16), 1)
    rest = [] if decided == 8 else ["[0-9a-f:.]*"]
    choices = [":".join(groups[:decided] + rest)]
    for start in range(decided):
        for end in range(start + 1, 9):
            if set(lowest[start:end]) == {"0000"}:
                choices.append(":".join(groups[:start]) + "::" + ":".join(groups[end:]))
    if set(lowest[:6]) == {"0000"}:  # these can be written as ::192.0.2.1
        choices.append("::" + r"\.".join(_octet_patterns(network)))
    return "|".join(choices)


@cache
def _group_pattern(lowest: str, highest: str) -> str:
    """A pattern for the IPv6 groups from `lowest` to `highest`, written without leading zeros."""
    digits = [f"[{HEX[int(a, 16) : int(b, 16) + 1]}]" for a, b in zip(lowest, highest, strict=True)]
    spare_zeros = min(len(lowest) - len(lowest.lstrip("0")), 3)
    return "(?:" + "|".join("".join(digits[dropped:]) for dropped in range(spare_zeros + 1)) + ")"


def mask(addresses: pl.Series) -> pl.Series:
    """The /24 or /48 that holds each address. A host name can spell out its address, so it becomes null."""

    def prefixes(v6: pl.Series) -> pl.Series:
        kept = [inet_ntop(AF_INET6, number[:6] + bytes(10)) if (number := packed(one)) else None for one in v6]
        return pl.Series(kept, dtype=pl.String)

    def of_ipv6(v6: pl.Series) -> pl.Series:
        is_plain = v6.str.contains(NORMAL) & v6.str.contains(PLAIN_PREFIX)
        plain = only_where(v6, is_plain, lambda some: some.str.extract(PLAIN_PREFIX, 0) + ":")
        return plain.fill_null(only_where(v6, ~is_plain, lambda others: on_distinct(others, prefixes)))

    is_ipv4 = addresses.str.contains(f"^{IPV4}$")
    masked = only_where(addresses, is_ipv4, lambda v4: v4.str.strip_chars_end("0123456789") + "0")
    rows = addresses.str.contains(":", literal=True).arg_true()
    return masked.scatter(rows, of_ipv6(addresses.gather(rows))) if len(rows) else masked
