"""Words of a command line that were taken for inputs, but were likely meant for an option."""

import os
from collections.abc import Sequence
from itertools import takewhile

from logkin.errors import LogkinError, MissingInput

OUTPUT_ENDINGS = (".html", ".csv", ".tsv", ".json", ".jsonl", ".parquet", ".xlsx", ".svg")
TAKE_LISTS = ("--by", "--metrics", "--fields", "--sort", "--panel", "--columns")
TAKE_CONDITIONS = ("--where", "--having", "--step")


def with_likely_cause(error: MissingInput, words: Sequence[str]) -> LogkinError:
    word = error.path
    if word not in words:
        return error
    before = words[: words.index(word)]
    values = [*takewhile(lambda one: not one.startswith("-"), reversed(before))][::-1]
    option = before[-len(values) - 1] if 0 < len(values) < len(before) else ""
    is_like_path = "." in word or "/" in word or any(map(os.path.exists, values[1:]))
    if option in TAKE_LISTS and not is_like_path:
        listed = ",".join(one.strip(",") for one in (*values, word))
        remedy = f"If it belongs to {option}, use commas: {option} {listed}"
    elif option in TAKE_CONDITIONS and not is_like_path:
        remedy = f"If it belongs to {option}, put the whole condition in quotes."
    elif word == words[-1] and word.endswith(OUTPUT_ENDINGS) and any(map(os.path.exists, before)):
        remedy = f"To write the result there, use: -o {word}"
    else:
        return error
    return LogkinError(f"{word} is taken for an input, and does not exist. {remedy}")
