"""Where a log that began without agents shows its first. From the next line on, a request without one is a bot's."""

from logkin.base.text import decode_lines
from logkin.parsing.missing_fields import agent_clue
from logkin.parsing.parse import Dialect, parse


def end_of_first_agent(block: bytes, dialect: Dialect) -> int:
    """Where the first line with an agent ends, or 0 if there is none."""
    lines = decode_lines(block)
    rows = lines.str.contains(agent_clue(dialect.format)).arg_true()
    if rows.is_empty():
        return 0
    hits = parse(lines.gather(rows), dialect, dialect.parsing, ["user_agent"]).hits.drop_nulls("user_agent")
    if hits.is_empty():
        return 0
    line = rows[hits["_row"][0]]
    return len(b"\n".join(block.split(b"\n", line + 1)[: line + 1])) + 1
