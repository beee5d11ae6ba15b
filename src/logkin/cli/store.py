"""The commands for stores."""

from typing import Any

import click
from click import option

from logkin.cli import options as shared
from logkin.cli.options import log_paths
from logkin.cli.running import call

store_path = click.argument("path", type=click.Path(), metavar="STORE")


@click.command()
@store_path
@log_paths()
@option("--tz", metavar="ZONE", help="The store's default zone. [default: that of the first logs]")
@shared.parsing
@shared.accounting
@shared.memory
@option("--keep-copies", is_flag=True, help="Add every line, even if the store has it already.")
def ingest(path: str, logs: tuple[str, ...], **options: Any) -> None:
    """Add what is new in some logs to a store.

    Logs are recognised by their content, so rotated, compressed, grown, cut and joined copies never count twice.
    Every log command takes the store in place of logs.
    """
    call("ingest", path, logs, **options)


@click.group()
def store() -> None:
    """Look into a store, mend it, or delete some of its requests."""


@store.command()
@store_path
@option("--inputs", is_flag=True, help="List the logs that it has taken.")
@shared.writing
def info(path: str, **options: Any) -> None:
    """Show what a store holds."""
    call("store.info", path, **options)


@store.command()
@store_path
@option("--before", metavar="DATE", required=True, help="A date, a time, or a span back from now: 90d, 6mo, 2y.")
@option("--dry-run", is_flag=True, help="Only say how many requests would go.")
def prune(path: str, **options: Any) -> None:
    """Delete the requests before a date. Later ingests do not bring them back."""
    call("store.prune", path, **options)


@store.command()
@store_path
@click.argument("log", metavar="INPUT")
def remove(path: str, log: str, **options: Any) -> None:
    """Undo the ingest of one log.

    INPUT is the log's file, or its name or number in `logkin store info STORE --inputs`.
    """
    call("store.remove", path, log, **options)


@store.command()
@store_path
def check(path: str, **options: Any) -> None:
    """Verify every file of a store."""
    call("store.check", path, **options)


@store.command()
@store_path
def repair(path: str, **options: Any) -> None:
    """Rebuild the manifest, and set damaged files aside so that their lines can be ingested again."""
    call("store.repair", path, **options)


COMMANDS = (ingest, store)
