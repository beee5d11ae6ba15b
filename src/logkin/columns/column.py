"""What a column is, and the settings that columns depend on."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Literal, TypeAlias

import polars as pl

from logkin.addresses.networks import Networks
from logkin.base.lazy import lazy
from logkin.times.zones import Zone

ADDRESS_COLUMNS = ("ip", "peer_ip")


# What an anonymized store keeps of the text that it masks, and no other hits have: keyed hashes of the whole address,
# of the query and of a path that a mask changes, and the address's country and provider.
ADDRESS_KEY, QUERY_KEY, PATH_KEY, ADDRESS_NOTE = "_address_key", "_query_key", "_path_hash", "_address_note"
BEFORE_MASKS = (ADDRESS_KEY, QUERY_KEY, PATH_KEY, ADDRESS_NOTE)
SITE = "_site"  # the place in `Rules.sites` of the site as it was in a hit's month


@dataclass(frozen=True)
class KnownSite:
    """What columns need to know of the site."""

    domains: tuple[str, ...] = ()  # its own registrable ones
    addresses: tuple[str, ...] = ()  # the server's, as referrers show them
    has_masked_addresses: bool = False  # so that a client's that ends in .0 or :: stands for its network
    is_certain: bool = False  # no other site can have passed for this one by sending it referrers
    has_balancer: bool = False  # its readers come through a few addresses in a cloud

    @property
    def has_name(self) -> bool:
        return any(map(is_name, self.domains))


def is_name(host: str) -> bool:
    """Whether a host is a domain, and neither an address nor a word such as `localhost`."""
    return "." in host and not host[-1].isdigit()


@dataclass(frozen=True)
class Rules:
    zone: Zone
    proxies: Networks = ()
    kinds: tuple[tuple[str, str], ...] = ()  # the user's own: a kind, and a pattern for the URL
    bots: tuple[str, ...] = ()  # the user's own patterns
    geoip: tuple[str, ...] = ()
    robots: str | None = None  # the text of a robots.txt
    sites: tuple[KnownSite, ...] = (KnownSite(),)  # before the evidence is in, one: what the options say

    @lazy
    def results(self) -> dict[Hashable, pl.DataFrame]:
        """What `derive` has worked out under these rules, so that later batches need not work it out again."""
        return {}

    def holds_for_site(self, test: Callable[[KnownSite], pl.Expr | bool]) -> pl.Expr:
        """A test of each hit against its own month's site. It needs the column `SITE`."""
        tests = ((pl.col(SITE) == number) & test(site) for number, site in enumerate(self.sites))
        return pl.any_horizontal(tests).fill_null(False)


Derive: TypeAlias = Callable[[pl.DataFrame, Rules], pl.Expr | pl.Series]


@dataclass(frozen=True)
class Column:
    """`derive` gets a frame with the columns in `needs`. A name that starts with `_` is for other columns only."""

    name: str
    dtype: pl.DataType | type[pl.DataType]
    description: str = ""
    needs: tuple[str, ...] = ()
    derive: Derive | None = None  # None for a parsed column, and for one that a step makes
    choices: tuple[str, ...] = ()  # all that a column of text can hold, if that is a closed set
    step: Literal["", "site", "judge", "visits"] = ""  # the step that makes it from other hits too

    @property
    def is_parsed(self) -> bool:
        return not (self.needs or self.step)

    @property
    def values(self) -> tuple[str, ...]:
        """The closed set of its values. Empty if there is none."""
        return tuple(self.dtype.categories) if isinstance(self.dtype, pl.Enum) else self.choices


def first_match(text: pl.Expr, table: dict[str, str]) -> pl.Expr:
    """The name of the first pattern in the table that the text matches, or null."""
    return pl.coalesce(pl.when(text.str.contains(pattern)).then(pl.lit(name)) for name, pattern in table.items())
