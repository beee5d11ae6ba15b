"""The options that several commands share."""

from collections.abc import Callable
from typing import Any, TypeVar

import click
from click import option

Command = TypeVar("Command", bound=Callable[..., Any])

PATH = click.Path(allow_dash=True, readable=False)
FORMATS = ("table", "csv", "tsv", "json", "jsonl", "parquet", "xlsx")


def together(*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for one in reversed(options):
            command = one(command)
        return command

    return decorate


def completing(kind: str) -> Callable[[click.Context, click.Parameter, str], list[str]]:
    """Shell completion for a list of columns or of metrics."""

    def complete(_context: click.Context, _parameter: click.Parameter, typed: str) -> list[str]:
        from logkin.columns import PUBLIC
        from logkin.metrics import METRICS

        done, comma, last = typed.rpartition(",")
        return [done + comma + name for name in (METRICS if kind == "metric" else PUBLIC) if name.startswith(last)]

    return complete


def condition(name: str, help: str) -> Callable[[Command], Command]:
    """An option in SQL. If it is repeated, all must hold."""

    def all_of(_context: click.Context, _parameter: click.Parameter, given: tuple[str, ...]) -> str | None:
        return " AND ".join(f"({one})" for one in given) if len(given) > 1 else next(iter(given), None)

    return option(name, metavar="SQL", multiple=True, callback=all_of, help=help)


def log_paths(*, required: bool = True) -> Callable[[Command], Command]:
    return click.argument("logs", nargs=-1, required=required, type=PATH, metavar="LOG..." if required else "[LOG...]")


quiet = option("-q", "--quiet", is_flag=True, help="Print no notices and no progress. Warnings and errors stay.")
panel = option(
    "--panel", metavar="COL", multiple=True, shell_complete=completing("column"), help="Add a panel for a column."
)
encoding = option("--encoding", metavar="NAME", help="The input's encoding, if it is not UTF-8.")
spark = option("--spark", metavar="MASTER", help="Run on Spark: local[*], spark://host:7077, yarn, or submit.")
memory = option(
    "--memory", metavar="SIZE", help="Use temporary files past this much memory. [default: half of what is available]"
)
anonymize = option("--anonymize", is_flag=True, help="Mask addresses; drop user names, queries and extra fields.")
parsing = together(
    option("--log-format", metavar="FORMAT", help="A format's name, or the server's own format string."),
    option("--log-tz", metavar="ZONE", help="The zone of times that are logged without one. [default: UTC]"),
    option("--trust-proxy", metavar="CIDR", multiple=True, help="Also believe this proxy; `none` believes no other."),
    encoding,
    option("--config", metavar="FILE", type=PATH, help="A site's options, or `none`. [default: ./logkin.toml]"),
)
accounting = together(
    option("--rejects", metavar="FILE", type=PATH, help="Save the rejected lines, each with its place and reason."),
    option("--strict", is_flag=True, help="Fail on a rejected line or a skipped file."),
    anonymize,
)
selection = together(
    option("--since", metavar="TIME", help="From then on: a date, 14:00, today, yesterday, or 15m or 7d ago."),
    option("--until", metavar="TIME", help="Before this time. A bare date includes that day."),
    option("--period", metavar="NAME", help="In place of both: yesterday, last-week, this-month, 2026-03, 2026-W11."),
    condition("--where", help='Only requests that meet a condition: "status >= 500".'),
    option("--exclude", metavar="COL=GLOB", multiple=True, help="Leave out 'path=/health*', or ip=10.0.0.0/8."),
    option("--tz", metavar="ZONE", help="The zone of times and days: Europe/Paris, +05:30. [default: the log's]"),
    option("--site", metavar="DOMAIN", multiple=True, help="The site's own domain. [default: inferred]"),
    option("--kind", metavar="KIND=GLOB", multiple=True, help="Give some paths a kind: 'api=/data/*'."),
    option("--bot", metavar="PATTERN", multiple=True, help="Also count agents that match this regex as bots."),
    option("--goal", metavar="NAME=STEP", multiple=True, help="Count visits that reach it: 'signup=POST /signup'."),
    option("--geoip", metavar="FILE", multiple=True, type=PATH, help="A MaxMind or DB-IP .mmdb file, for cities."),
    option("--robots", metavar="FILE", type=PATH, help="The site's robots.txt, to see which crawlers ignore it."),
)
keep_copies = option("--keep-copies", is_flag=True, help="Also count lines that are copies of another input's.")
reading = together(selection, parsing, accounting, keep_copies, memory)
time_format = option("--time-format", metavar="LAYOUT", help="Write times by a strftime layout. [default: ISO 8601]")


def writing_as(*formats: str) -> Callable[[Command], Command]:
    return together(
        option("-o", "--output", default="-", type=PATH, help="A file, or a Hadoop job folder if it ends in a slash."),
        option(
            "--format", type=click.Choice(formats), metavar="FORMAT", help=f"{', '.join(formats)}. [default: by -o]"
        ),
        option("--overwrite", is_flag=True, help="Replace a job folder that holds nothing else."),
        option("--no-header", is_flag=True, help="Leave out the row of column names."),
        option("--raw", is_flag=True, help="In CSV, put no ' before text that a spreadsheet would run."),
    )


writing = writing_as(*FORMATS)
