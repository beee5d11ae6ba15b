"""Masks for text that strangers write. docs/privacy.md states the rules."""

from string import ascii_letters, digits

import polars as pl

from logkin.base.text import on_distinct, patch
from logkin.columns.masks import addresses, emails, tokens
from logkin.columns.masks.addresses import Setting
from logkin.columns.masks.matches import ESCAPE_MARK

# The characters that addresses, emails and tokens are made of, by their percent-encoding.
PLAIN = {f"%{ord(character):02X}": character for character in ascii_letters + digits + "._-+:@"}
ENCODED = f"{ESCAPE_MARK}(?i:({'|'.join(escape[1:] for escape in PLAIN)}))"
CLUE = "|".join([ENCODED, emails.CLUE, tokens.CLUE, addresses.CLUE])

# As in ;sid=1, &token=1 or %3Ftoken%3D1. It takes the rest with it, since a value may hold any character.
PARAMETER = (
    rf"(?is-u)(?:[?#&]|; ?|{ESCAPE_MARK}(?:3F|23|26|3B))(?:amp;)?"
    rf"[a-z_](?:[\w.\[\]-]|{ESCAPE_MARK}5[BDF])*(?:=|{ESCAPE_MARK}3D)(?u:.*)"
)
USER_INFO = r"^([A-Za-z][A-Za-z0-9+.-]*://)[^/]*@|^(//)[^/:]*:[^/]*@"


def mask_text(text: pl.Series, setting: Setting | None) -> pl.Series:
    """Text without emails and tokens. Addresses are masked as the setting says, and stay without one."""

    def masked(suspects: pl.Series) -> pl.Series:
        plain = patch(suspects, suspects.str.contains(ENCODED), _decoded)
        clean = tokens.without_tokens(emails.without_emails(plain))
        if setting:
            clean = addresses.without_addresses(clean, setting)
        return clean.zip_with(clean != plain, suspects)  # text with nothing to hide keeps its spelling

    return patch(text, text.str.contains(CLUE), lambda suspects: on_distinct(suspects, masked))


def _decoded(text: pl.Series) -> pl.Series:
    return text.str.replace_all(ENCODED, "%${1}").str.replace_many(PLAIN, ascii_case_insensitive=True)


def without_parameters(text: pl.Series) -> pl.Series:
    """Text up to its first `name=value` parameter."""
    return patch(text, text.str.contains("=|3[Dd]"), lambda some: some.str.replace(PARAMETER, ""))


def bare_urls(urls: pl.Series) -> pl.Series:
    """URLs without query, fragment, parameters and user name."""

    def bare(some: pl.Series) -> pl.Series:
        some = some.str.replace(r"(?s)[?#].*", "")
        some = patch(some, some.str.contains("@", literal=True), lambda few: few.str.replace(USER_INFO, "${1}${2}"))
        return without_parameters(some)

    return patch(urls, urls.str.contains("[?#;&@%]"), bare)
