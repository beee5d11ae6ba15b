"""The commands for friend lists."""

from typing import Any

import click
from click import option

from logkin.cli import options as shared
from logkin.cli.options import PATH, together
from logkin.cli.running import call

EPILOG = "GRAPH holds lists (A:B,C,D, or a user and a tab), links (one a line), or a CSV or xlsx table of either."

graph_paths = click.argument("graphs", nargs=-1, required=True, type=PATH, metavar="GRAPH...")
loading = together(
    option("--undirected", is_flag=True, help="Add the reverse of each link."),
    option(
        "--graph-format",
        type=click.Choice(["colon", "lists", "edges", "wide"]),
        help="A:B,C; all friends in one cell; one link a line; one friend a column. [default: by content]",
    ),
    option("--columns", metavar="USER,FRIEND", help="The columns that hold the people, by name or number."),
    shared.encoding,
    shared.writing,
)
limits = together(
    option("--user", metavar="NAME", help="Only for this person."),
    option("--max-followers", metavar="N", type=int, help="Count nobody as a common friend whom over N people list."),
    option("--max-pairs", metavar="N", type=int, help="The most work to accept. [default: 10000000000]"),
)


@click.group()
def friends() -> None:
    """Find common friends in friend lists.

    Lists are one-way: a common friend of A and B is someone whom both list.
    """


@friends.command(epilog=EPILOG)
@graph_paths
@option("--min", metavar="N", type=int, help="Only pairs with at least N common friends.")
@option("--counts-only", is_flag=True, help="Leave out who the common friends are.")
@option("--linked", is_flag=True, help="Only pairs in which one lists the other.")
@limits
@loading
@shared.spark
def pairs(graphs: tuple[str, ...], **options: Any) -> None:
    """List every pair with a common friend, and who those are."""
    call("friends.pairs", *graphs, **options)


@friends.command(epilog=EPILOG)
@graph_paths
@loading
@shared.spark
def followers(graphs: tuple[str, ...], **options: Any) -> None:
    """List who lists each person."""
    call("friends.followers", *graphs, **options)


@friends.command(epilog=EPILOG)
@graph_paths
@option("--top", metavar="N", type=int, help="How many for each person. [default: 10]")
@option("--score", type=click.Choice(["common", "jaccard", "adamic-adar"]), help="What to rank by. [default: common]")
@limits
@loading
@shared.spark
def suggest(graphs: tuple[str, ...], **options: Any) -> None:
    """Suggest people not yet listed, by their common friends."""
    call("friends.suggest", *graphs, **options)


@friends.command(epilog=EPILOG)
@click.argument("graph", type=PATH)
@click.argument("a")
@click.argument("b")
@loading
def common(graph: str, a: str, b: str, **options: Any) -> None:
    """Show the common friends of A and B."""
    call("friends.common", graph, a, b, **options)
