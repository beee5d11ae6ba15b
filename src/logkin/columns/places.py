"""Where an address is, and whose: by the lists that come with logkin, and by the user's MaxMind or DB-IP files."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import polars as pl

from logkin.addresses.providers import NETWORK_KIND, network_kind, provider_of
from logkin.base.errors import LogkinError
from logkin.columns.column import ADDRESS_NOTE, Column, Rules

PLACE = pl.Schema({"country": pl.String, "city": pl.String, "asn": pl.Int64})
IN_DATABASE = ("city", "asn")  # the columns that only --geoip gives
OF_ADDRESSES = (*PLACE, "provider")


def _open(path: str) -> Any:
    import maxminddb

    try:
        return maxminddb.open_database(path)
    except (OSError, ValueError, maxminddb.InvalidDatabaseError) as error:
        cause = getattr(error, "strerror", None) or "it is no MaxMind DB file"
        raise LogkinError(f"cannot read --geoip {path}: {cause}. Name an unpacked .mmdb file.") from error


def check_databases(paths: Iterable[str]) -> None:
    for path in paths:
        _open(path).close()


def _place(database: Any, address: str) -> tuple[str | None, str | None, int | None]:
    record: dict[str, Any] = {}
    with suppress(ValueError):  # a host name, or IPv6 in a database of IPv4
        record = database.get(address) or {}
    country, city = record.get("country"), record.get("city")
    return (
        country.get("iso_code") if isinstance(country, dict) else record.get("country_code"),
        city.get("names", {}).get("en") if isinstance(city, dict) else city or None,
        record.get("autonomous_system_number"),
    )


def _places(hits: pl.DataFrame, rules: Rules) -> pl.Series:
    places = PLACE.to_frame().clear(len(hits))
    for path in rules.geoip:
        with _open(path) as database:
            found = pl.DataFrame([_place(database, one) for one in hits["ip"].fill_null("")], PLACE, orient="row")
        places = places.with_columns(pl.col(name).fill_null(found[name]) for name in PLACE)
    return places.to_struct()


def _part(name: str, description: str) -> Column:
    return Column(name, PLACE[name], description, ("_place",), lambda *_: pl.col("_place").struct.field(name))


def _registered_country(addresses: pl.Series) -> pl.Series:
    from iptocc import country_code

    return pl.Series(country_code(addresses.fill_null("").to_list()), dtype=pl.String)


def address_notes(addresses: pl.Series) -> pl.Series:
    """The country and the provider of each address, as in `DE,Hetzner`. Either may be empty."""
    return _registered_country(addresses).fill_null("") + "," + provider_of(addresses).fill_null("")


def _noted_or_found(hits: pl.DataFrame, field: int, find: Callable[[pl.Series], pl.Series]) -> pl.Series:
    notes, found = hits[ADDRESS_NOTE], find(hits["ip"])
    if not notes.count():
        return found
    return found.zip_with(notes.is_null(), notes.str.splitn(",", 2).struct[field].replace("", None))


def _country(hits: pl.DataFrame, _: Rules) -> pl.Expr:
    """A proxy's address says nothing of where its clients are."""
    registered = pl.when(~pl.col("is_proxy")).then(pl.lit(_noted_or_found(hits, 0, _registered_country)))
    return pl.col("_place").struct.field("country").fill_null(registered)


def _network_kind(hits: pl.DataFrame, _: Rules) -> pl.Series:
    return network_kind(hits["provider"].set(hits["is_proxy"], None))


COLUMNS = (
    Column("_place", pl.Struct, "", ("ip",), _places),
    Column(
        "country",
        pl.String,
        "The client's country, as an ISO code: by `--geoip`, else where its address is registered.",
        ("_place", "ip", "is_proxy", ADDRESS_NOTE),
        _country,
    ),
    _part("city", "The client's city, in English. Needs `--geoip`."),
    _part("asn", "The number of the client's autonomous system. Needs `--geoip`."),
    Column(
        "provider",
        pl.String,
        "The cloud, host, CDN or VPN that the address belongs to. Null for any other.",
        ("ip", ADDRESS_NOTE),
        lambda hits, _: _noted_or_found(hits, 1, provider_of),
    ),
    Column("_network_kind", NETWORK_KIND, "", ("is_proxy", "provider"), _network_kind),
)
