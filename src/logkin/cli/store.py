"""The commands for stores."""

from typing import Any

import click
from click import option

from logkin.cli import options as shared
from logkin.cli.calls import call
from logkin.cli.help import Command, Group
from logkin.cli.options import log_paths

store_path = click.argument("path", type=click.Path(), metavar="STORE")


@click.command(cls=Command)
@store_path
@log_paths()
@option("--tz", metavar="ZONE", help="The store's default zone. [default: that of the first logs]")
@shared.parsing
@shared.accounting
@shared.memory
@option("--keep-copies", is_flag=True, help="Add every line, even if the store has it already.")
def ingest(path: str, logs: tuple[str, ...], **options: Any) -> None:
    """Add what is new in some logs to a store.

    logkin ingest history access.log
    logkin count history --by month

    Logs are recognised by their content, so rotated, compressed, grown, cut and joined copies never count twice.
    Every log command takes the store in place of logs.
    """
    call("ingest", path, logs, **options)


@click.group(cls=Group)
def store() -> None:
    """Look into a store, mend it, or delete some of its requests.

    logkin store info history
    logkin store prune history --before 2y --dry-run

    `logkin ingest` makes a store.
    """


@store.command()
@store_path
@option("--inputs", is_flag=True, help="List the logs that it has taken.")
@shared.writing
def info(path: str, **options: Any) -> None:
    """Show what a store holds.

    logkin store info history
    logkin store info history --inputs
    """
    call("store.info", path, **options)


@store.command()
@store_path
@option("--before", metavar="DATE", required=True, help="A date, a time, or a span back from now: 90d, 6mo, 2y.")
@option("--dry-run", is_flag=True, help="Only say how many requests would go.")
def prune(path: str, **options: Any) -> None:
    """Delete the requests before a date. Later ingests do not bring them back.

    logkin store prune history --before 90d --dry-run
    logkin store prune history --before 2026-01-01
    """
    call("store.prune", path, **options)


@store.command()
@store_path
@click.argument("log", metavar="INPUT")
def remove(path: str, log: str, **options: Any) -> None:
    """Undo the ingest of one log.

    logkin store remove history access.log

    INPUT is the log's file, or its name or number in `logkin store info STORE --inputs`.
    """
    call("store.remove", path, log, **options)


@store.command()
@store_path
def check(path: str, **options: Any) -> None:
    """Verify every file of a store.

    logkin store check history
    """
    call("store.check", path, **options)


@store.command()
@store_path
def repair(path: str, **options: Any) -> None:
    """Rebuild the manifest, and set damaged files aside.

    logkin store repair history

    Ingest the logs again afterwards, to get the lines of those files back.
    """
    call("store.repair", path, **options)


COMMANDS = (ingest, store)
