"""Links as numbers: first a code for each name as it is written, and then each person's place among the names."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from logkin.base.text import patch
from logkin.friends.adjacency import Ids
from logkin.friends.read.links import ITEM, NO_LINKS, Links
from logkin.friends.read.plain import Words
from logkin.friends.read.rows import BLANKS, INTEGER
from logkin.hits.arrays import gather, numbered
from logkin.hits.dictionary import Dictionary, encode

NOBODY = 2**32 - 1  # the number of an empty name
NAMES_AT_ONCE = 500_000


@dataclass(frozen=True)
class ChunkLinks:
    """What was read of an input at one time. Its links are in the frame, or in the words."""

    input: int
    links: Links
    words: Words | None = None


@dataclass(frozen=True)
class LinkNumbers:
    """Some of an input's links, with a number for each end."""

    input: int
    users: Ids
    friends: Ids


@dataclass(frozen=True)
class CodedLinks:
    """Links whose numbers are places in `names`."""

    names: pl.Series
    pieces: list[LinkNumbers]


def coded(chunks: Iterable[ChunkLinks]) -> Iterator[tuple[CodedLinks, list[ChunkLinks]]]:
    """All links in one batch, and as its note the chunks without them."""
    dictionary, of_words = Dictionary(1), list[LinkNumbers]()
    categories, of_frames = pl.Categories.random(), list[LinkNumbers]()
    keeper = pl.Series([""], dtype=pl.Categorical(categories))  # categories forget their codes when no column has them
    notes = []
    for chunk in chunks:
        if chunk.words:
            of_words.append(LinkNumbers(chunk.input, *chunk.words.coded(dictionary)))
        of_frames += [LinkNumbers(chunk.input, *ends) for ends in _coded_frame(chunk.links.frame, keeper.dtype)]
        notes.append(ChunkLinks(chunk.input, replace(chunk.links, frame=NO_LINKS)))
    names = categories.to_series()
    for piece in of_words:  # the dictionary's names come after the categories
        for codes in (piece.users, piece.friends):
            codes += np.uint32(len(names))
    names = pl.concat([names, *dictionary.values().values()])
    batch = CodedLinks(_tidy(names), [*of_frames, *of_words])
    del dictionary, categories, keeper, names, of_frames, of_words
    yield batch, notes


def _coded_frame(frame: pl.DataFrame, codes: pl.DataType) -> Iterator[tuple[Ids, Ids]]:
    names = len(frame) + int(frame["friends"].list.len().sum())
    for rows in frame.iter_slices(len(frame) * NAMES_AT_ONCE // max(names, 1) + 1):
        lists = rows.lazy().select(pl.col("user").cast(codes), "friends")
        links = lists.explode("friends", empty_as_null=True).cast(codes).collect().drop_nulls()
        yield links["user"].to_physical().to_numpy(), links["friends"].to_physical().to_numpy()


def _tidy(written: pl.Series) -> pl.Series:
    names = written.fill_null("").str.strip_chars(BLANKS).alias("name")
    return patch(names, names.str.len_bytes() != names.str.len_chars(), lambda some: some.str.normalize("NFC"))


@dataclass(frozen=True)
class People:
    """Everyone, in the order of the results."""

    names: pl.Series
    keys: pl.Series  # the same, as the batches spell them
    has_floats: bool = False  # some ids are written as `7.0`, as pandas does once a column has had a gap

    @staticmethod
    def of(spellings: Iterable[pl.Series], *, is_two_sided: bool, counted: int) -> "People":
        """The people with these names, and those from 1 to `counted`.

        An item keeps its prefix if a user has its name.
        """
        keys = pl.int_range(1, counted + 1, eager=True).cast(pl.String)
        for some in spellings:
            keys = pl.concat([keys, some]).unique()
        keys = keys.filter(keys != "")
        is_float = keys.str.ends_with(".0")
        if has_floats := is_float.any() and not is_float.all() and keys.str.contains(r"^-?[0-9]+(?:\.0)?$").all():
            keys = keys.str.strip_suffix(".0").unique()
        names = keys
        if is_two_sided and (bare := keys.str.strip_prefix(ITEM)).n_unique() == len(keys):
            names = bare
        order = _order(names)
        in_order = names[order].alias("name")
        return People(in_order, in_order if names is keys else keys[order], has_floats)

    def take_numbered(self, batch: CodedLinks) -> Iterator[LinkNumbers]:
        """The pieces with the people's numbers, and without empty names. Each is taken out of the batch."""
        numbers = self._numbers(batch.names)
        while batch.pieces:
            piece = batch.pieces.pop()
            users, friends = gather(numbers, piece.users), gather(numbers, piece.friends)
            is_link = np.maximum(users, friends) != NOBODY
            yield LinkNumbers(piece.input, *(ends if is_link.all() else ends[is_link] for ends in (users, friends)))

    def _numbers(self, names: pl.Series) -> Ids:
        """Polars' own look-ups take three times the memory."""
        people, names = len(self.keys), names.str.strip_suffix(".0") if self.has_floats else names
        distinct, codes = encode(pl.concat([self.keys, names]), expected=people)
        numbers = np.full(len(distinct), NOBODY, np.uint32)
        numbers[codes[:people]] = numbered(people)
        return gather(numbers, codes[people:])


def _order(names: pl.Series) -> pl.Series:
    """The order of the names: by number if each is an integer, of whatever length, and otherwise by text."""
    if not names.str.contains(INTEGER).all():
        return names.arg_sort()
    name = pl.col("name")
    digits = name.str.strip_chars_start("+-").str.strip_chars_start("0")
    size = pl.struct(length=digits.str.len_bytes(), digits=digits).rank("dense").cast(pl.Int64)
    if (numbers := names.cast(pl.Int64, strict=False)).has_nulls():
        numbers = (
            names.to_frame("name").select(pl.when(name.str.starts_with("-")).then(-size).otherwise(size)).to_series()
        )
    return pl.DataFrame({"number": numbers, "name": names}).select(pl.arg_sort_by("number", "name")).to_series()
