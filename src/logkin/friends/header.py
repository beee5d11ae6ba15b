"""Which columns of a table hold the users and their friends."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from logkin.base.errors import LogkinError, UsageError, check_names

PERSON = "(?:user|person|people|node|vertex|member|name|id|friend)"
ENDING = "(?:s|id|ids|name|names|node|nodeid|user|userid|list)?"
# Pairs of names for the two ends of a link. The first pair that a header has wins.
PAIRS = (
    (f"(?:source|src){ENDING}", f"(?:target|dst|dest|destination|tgt){ENDING}"),
    (f"from{ENDING}", f"to{ENDING}"),
    (f"follower{ENDING}", f"(?:followee|followed|following){ENDING}"),
    (f"(?:sender|caller){ENDING}", f"(?:recipient|receiver|callee){ENDING}"),
    (f"a{PERSON}", f"b{PERSON}"),
    (f"{PERSON}(?:id)?[1a]", f"{PERSON}(?:id)?[2b]"),
)
USER = f"(?:user|person|name|fullname|member|node|source|from|who|uid|student|player|account|用户|姓名){ENDING}"
FRIEND = f"(?:friend|follows|following|knows|contact|connection|neighbou?r|target|to|好友|朋友){ENDING}"


@dataclass(frozen=True)
class Ends:
    user: int
    friends: tuple[int, ...]
    is_plural: bool = False  # the header says that a cell holds several friends
    is_open: bool = False  # cells past the header's end hold friends too


def key(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())


def is_header_word(name: str) -> bool:
    return any(re.fullmatch(pattern, key(name)) for pattern in (USER, FRIEND, "id"))


def find_ends(header: Sequence[str], source: str) -> Ends | None:
    """The columns of users and friends. None if these cells are no header that we know."""
    keys = [key(name) for name in header]

    def matching(pattern: str) -> list[int]:
        return [index for index, name in enumerate(keys) if re.fullmatch(pattern, name)]

    users = matching(USER) or matching("id")
    if (numbered := matching(f"{FRIEND}[0-9]+")) and (users or numbered[0] == 1 or len(numbered) > 2):
        return Ends(_only(users or [0], header, source), (*matching(FRIEND), *numbered), is_open=True)
    for user, friend in (*PAIRS, (USER if matching(USER) else "id", FRIEND)):
        if matching(user) and (friends := matching(friend)):
            if len({keys[index] for index in friends}) > 1:
                _only(friends, header, source)
            is_plural = keys[friends[0]].endswith(("s", "list", "following"))
            is_last = not any(keys[friends[-1] + 1 :])
            return Ends(_only(matching(user), header, source), tuple(friends), is_plural, is_open=is_plural and is_last)
    is_named_twice = len(users) == 2 and keys[users[0]] == keys[users[1]]  # as in Person.id|Person.id
    return Ends(users[0], (users[1],)) if is_named_twice else None


def _only(columns: list[int], header: Sequence[str], source: str) -> int:
    if columns[1:]:
        names = " or ".join(repr(header[index]) for index in columns)
        raise LogkinError(f"{source}: the people could be in {names}. Choose with --columns USER,FRIEND.")
    return columns[0]


def chosen_ends(header: Sequence[str], columns: Sequence[str]) -> Ends:
    """The ends that `--columns` names or numbers."""
    if len(columns) < 2:
        raise UsageError("--columns takes the user's column, then the friends', such as 'name,knows' or '1,3'.")
    keys = [key(name) for name in header]
    if all(name.isdecimal() and int(name) > 0 for name in columns):
        return Ends(int(columns[0]) - 1, tuple(int(name) - 1 for name in columns[1:]))
    check_names("column", (name for name in columns if key(name) not in keys), header)
    user, *friends = (header.index(name) if name in header else keys.index(key(name)) for name in columns)
    return Ends(user, tuple(friends), keys[friends[0]].endswith("s"))
