"""Words of a command line that were taken for inputs, but were likely meant as something else."""

import os
from collections.abc import Sequence
from itertools import takewhile

from logkin.base.errors import LogkinError, MissingInput

OUTPUT_ENDINGS = (".html", ".csv", ".tsv", ".parquet", ".xlsx", ".svg")  # a log may well end in .json
OF_OPTIONS = {
    **dict.fromkeys(["--by", "--metrics", "--fields", "--columns"], "join its names with commas and no spaces"),
    **dict.fromkeys(["--where", "--having", "--step"], "put the whole condition in quotes"),
    "--sort": "write it as in bytes:asc, and repeat the option for each column",
}


def with_likely_cause(error: MissingInput, words: Sequence[str]) -> LogkinError:
    remedy = _remedy(error.path, words) if error.path in words else None
    return LogkinError(f"{error.path} is taken for an input, and does not exist. {remedy}") if remedy else error


def _remedy(word: str, words: Sequence[str]) -> str | None:
    before = words[: words.index(word)]
    if words[0] == "ingest":
        return "The store comes first: ingest STORE LOG..." if any(map(os.path.isfile, before[1:2])) else None
    if not any(map(os.path.exists, words)):  # then this one is meant as the input
        return None
    if word.endswith(OUTPUT_ENDINGS) and {"-o", "--output"}.isdisjoint(words):
        return f"To write the result there, use: -o {word}"
    # The words since the last file, of which the last option may own the rest.
    latest = takewhile(lambda one: not os.path.exists(one), reversed(before))
    option = next((one.partition("=")[0] for one in latest if one.startswith("-")), None)
    if option in OF_OPTIONS and "." not in word and "/" not in word:
        return f"If it belongs to {option}, {OF_OPTIONS[option]}."
    return None
