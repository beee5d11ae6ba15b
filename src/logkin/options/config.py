"""logkin.toml: a site's parsing and labelling options, and the memory for its jobs."""

import json
import os
import stat
import tomllib
from collections.abc import Mapping, Sequence
from typing import Any

from logkin.base.errors import UsageError, check_names
from logkin.base.notices import inert, notice

NAME = "logkin.toml"
SINGLE = ("log_format", "log_tz", "encoding", "tz", "memory", "robots", "title")
REPEATABLE = ("trust_proxy", "site", "kind", "bot", "exclude", "goal", "geoip")
OF_STORES = ("site", "kind", "bot", "exclude", "goal", "title")  # the keys of a store's own file. None names a file
NONE = "none"  # for `config`: no file at all
LARGEST = 1 << 20


class Unnamed(str):
    """The path of the file in the current folder, which a store's own file goes before."""


def configured(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options without `config`, and with that file's settings for those that are not given."""
    given = {name: value for name, value in options.items() if name != "config" and value is not None}
    return {**settings_in(options.get("config")), **given}


def settings_in(file: str | os.PathLike[str] | None) -> dict[str, Any]:
    if file in (None, NONE):
        return {}
    path = os.fspath(file or "")
    try:
        if doubt := distrust(path):
            raise UsageError(doubt)
        with open(path, "rb") as opened:
            text = opened.read(LARGEST + 1)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror or error}.") from None
    return settings_of(path, text, (*SINGLE, *REPEATABLE), "a site's parsing and labelling options, and memory")


def settings_of(path: str, text: bytes, keys: Sequence[str], what: str) -> dict[str, Any]:
    """The settings in a file's text. `what` describes the keys that it may have."""
    if len(text) > LARGEST:
        raise UsageError(f"{path} is over 1 MiB, so it is no {NAME}. Check --config.")
    try:
        found = tomllib.loads(text.decode("utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise UsageError(f"{path} is no TOML in UTF-8: {error}. Mend it, or pass --config none.") from None
    settings = {key.replace("-", "_"): value for key, value in found.items()}
    try:
        check_names("key", settings, keys)
    except UsageError as error:
        raise UsageError(f"{path} has an {error} It holds only {what}.") from None
    notice(f"Using the options in {inert(path)}.")
    return {name: _checked(path, name, value) for name, value in settings.items()}


def as_toml(settings: Mapping[str, str | Sequence[str]]) -> bytes:
    """JSON's strings and lists are TOML's too."""
    lines = (f"{name} = {json.dumps(values, ensure_ascii=False)}\n" for name, values in settings.items())
    return "".join(lines).replace("\x7f", "\\u007f").encode(errors="replace")


def distrust(path: str) -> str | None:
    """Why a file must not decide the user's figures, if there is a reason. Windows has no such modes."""
    file = os.stat(path)
    if not stat.S_ISREG(file.st_mode):
        return f"{path} is not read, since it is no plain file."
    if not hasattr(os, "geteuid"):
        return None
    if {file.st_uid, os.lstat(path).st_uid} - {0, os.geteuid()}:
        return f"{path} is not read, since another user owns it. Copy it, if you trust it."
    if file.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
        return f"{path} is not read, since others can write it. Check it, and run: chmod go-w {path}"
    return None


def _checked(path: str, name: str, value: object) -> str | list[str]:
    """A file's path counts from the file's own folder."""
    values: list[Any] = value if isinstance(value, list) and name in REPEATABLE else [value]
    if not all(isinstance(one, str) for one in values):
        raise UsageError(
            f"{name} in {path} must be text in quotes{', or a list of such' if name in REPEATABLE else ''}."
        )
    if name in ("geoip", "robots"):
        values = [os.path.join(os.path.dirname(path), one) for one in values]
    return values if name in REPEATABLE else values[0]
