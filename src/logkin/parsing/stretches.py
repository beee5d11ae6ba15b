"""Some of a log's lines, by their numbers from 1 on."""

from dataclasses import dataclass

import numpy as np

from logkin.hits.arrays import Flags
from logkin.kernels.declare import Numbers

END = 2**62  # no log has such a line


@dataclass(frozen=True, eq=False)
class Stretches:
    """A stretch starts at each even edge, and ends before the next."""

    edges: Numbers

    @staticmethod
    def between(first: int, last: int) -> "Stretches":
        return Stretches(np.array([first, last + 1]))

    @staticmethod
    def of_rows(lines: Numbers, is_chosen: Flags) -> "Stretches":
        """The chosen rows, each with the lines since the row before, which may be its fragments.

        The last row also has the lines after it.
        """
        ends = np.concatenate([[0], lines[:-1], [END]])
        return Stretches(ends[np.flatnonzero(np.diff(is_chosen, prepend=False, append=False))] + 1)

    def __bool__(self) -> bool:
        return bool(len(self.edges))

    def __or__(self, other: "Stretches") -> "Stretches":
        edges = np.union1d(self.edges, other.edges)
        return Stretches(edges[np.diff(self.hold(edges) | other.hold(edges), prepend=False)])

    def hold_all_from(self, line: int) -> bool:
        return bool(self.edges[-2] <= line and self.edges[-1] > END) if self else False

    @property
    def is_everything(self) -> bool:
        return self.hold_all_from(1)

    def hold(self, lines: Numbers) -> Flags:
        is_inside: Flags = np.searchsorted(self.edges, lines, "right") % 2 == 1
        return is_inside

    def emptied(self, data: bytes, first_line: int) -> tuple[bytes, int, int]:
        """A text in which these lines are blank, how many of them it has, and how many lines in all."""
        text = np.frombuffer(data if data.endswith(b"\n") else data + b"\n", np.uint8)
        ends = np.flatnonzero(text == ord("\n"))
        is_inside = self.hold(np.arange(first_line, first_line + len(ends)))
        if is_inside.all():
            data = b"\n" * len(ends)
        elif is_inside.any():
            is_kept = np.repeat(~is_inside, np.diff(ends, prepend=-1))
            is_kept[ends] = True
            data = text[is_kept].tobytes()
        return data, int(is_inside.sum()), len(ends)


EVERYTHING = Stretches.between(1, END)
NOTHING = Stretches(np.zeros(0, np.int64))
