"""Email addresses in text, told from names such as logo@2x.png and vue@3.4.1."""

import polars as pl

from logkin.columns.kinds import NAMED_EXTENSIONS
from logkin.columns.masks.matches import ESCAPE_MARK, MATCH, replace_matches

EMAIL = "{email}"
CLUE = "@"

LETTER = rf"[A-Za-z0-9]|[^\x00-\x7f]|{ESCAPE_MARK}[89A-Fa-f][0-9A-Fa-f]"
LABEL = f"(?:{LETTER}|-)+"
CANDIDATE = rf"(?:{LETTER}|_)(?:{LETTER}|[_.+'-]|%27)*@{LABEL}(?:\.{LABEL})+"

# .mobi is more often a domain than a book.
EXTENSIONS = sorted(NAMED_EXTENSIONS - {"mobi"} | {"html", "htm", "php", "aspx", "jsp", "rss", "atom", "min"})
ENDING = rf"(?i-u:(?:\.(?:{'|'.join(EXTENSIONS)}))+)$"
VERSION_OR_DENSITY = r"@v?[0-9]+\.[0-9]+\.[0-9]|@[0-9](?:\.[0-9]+)?x[.-].*\."


def without_emails(text: pl.Series) -> pl.Series:
    """Each email address as `{email}`. A file's extension after it stays."""
    has_domain = MATCH.str.replace(ENDING, "").str.contains(r"@.*\.(?:[A-Za-z]{2}|[^\x00-\x7f]|%)")
    is_email = has_domain & ~MATCH.str.contains(VERSION_OR_DENSITY)
    return replace_matches(text, CANDIDATE, where=is_email, by=EMAIL + MATCH.str.extract(ENDING, 0).fill_null(""))
