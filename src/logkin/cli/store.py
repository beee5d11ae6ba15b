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
def ingest(path: str, logs: tuple[str, ...], **options: Any) -> None:
    """Add what is new in some logs to a store.

    Logs are recognised by their content, so rotated, compressed and grown copies never count twice. Every log
    command takes the store in place of logs.
    """
    call("ingest", path, logs, **options)


@click.group()
def store() -> None:
    """Look into a store, or delete its old requests."""


@store.command()
@store_path
@shared.writing
def info(path: str, **options: Any) -> None:
    """Show what a store holds."""
    call("store.info", path, **options)


@store.command()
@store_path
@option("--before", metavar="DATE", required=True, help="A date, a time, or a span back from now such as 90d.")
def prune(path: str, before: str) -> None:
    """Delete the requests before a date. Later ingests do not bring them back."""
    call("store.prune", path, before=before)


COMMANDS = (ingest, store)
