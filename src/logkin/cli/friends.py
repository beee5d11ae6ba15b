"""The commands for friend lists."""

from typing import Any

import click
from click import option

from logkin.cli import options as shared
from logkin.cli.calls import call
from logkin.cli.help import Group
from logkin.cli.options import PATH, together

EPILOG = (
    "GRAPH holds lists (A:B,C or A -> B C) or links (one a line), as text, xlsx, JSON or Parquet; "
    "or an adjacency matrix, or what networkx, Matrix Market or KONECT write."
)

graph_paths = click.argument("graphs", nargs=-1, required=True, type=PATH, metavar="GRAPH...")
loading = together(
    option("--undirected", is_flag=True, help="Add the reverse of each link. [default: if the file shows it]"),
    option("--directed", is_flag=True, help="Read each link only as it is written."),
    option(
        "--graph-format",
        type=click.Choice(["colon", "lists", "edges", "wide"]),
        help="A:B,C; all friends in one cell; one link a line; one friend a column. [default: by content]",
    ),
    option("--columns", metavar="USER,FRIEND", help="The columns that hold the people, by name or number."),
    shared.encoding,
)
users = option("--user", metavar="NAME", multiple=True, help="Only for this person. Repeat it for several.")
limits = together(
    users,
    option("--max-followers", metavar="N", type=int, help="Count nobody as a common friend whom over N people list."),
    option("--max-pairs", metavar="N", type=int, help="The most work to accept. [default: 10000000000]"),
)


@click.group(cls=Group)
def friends() -> None:
    """Find common friends in friend lists.

    logkin friends pairs friends.txt
    logkin friends common friends.txt Ana Bob
    logkin friends suggest friends.txt --user Ana --why

    A common friend of A and B is someone whom both list.
    """


@friends.command(epilog=EPILOG)
@graph_paths
@option("--min", metavar="N", type=int, help="Only pairs with at least N common friends.")
@option("--counts-only", is_flag=True, help="Leave out who the common friends are.")
@option("--linked", is_flag=True, help="Only pairs in which one lists the other.")
@option("--sort", type=click.Choice(["count"]), help="The strongest pairs first.")
@option("--limit", metavar="N", type=int, help="Only the first N rows.")
@limits
@loading
@shared.writing
@shared.spark
def pairs(graphs: tuple[str, ...], **options: Any) -> None:
    """List every pair with a common friend, and who those are.

    logkin friends pairs friends.txt -o pairs.csv
    logkin friends pairs friends.txt --sort count --limit 10
    """
    call("friends.pairs", *graphs, **options)


@friends.command(epilog=EPILOG)
@graph_paths
@users
@loading
@shared.writing
@shared.spark
def followers(graphs: tuple[str, ...], **options: Any) -> None:
    """List who lists each person.

    logkin friends followers friends.txt
    logkin friends followers friends.txt --user Ana --user Bob
    """
    call("friends.followers", *graphs, **options)


@friends.command(epilog=EPILOG)
@graph_paths
@option("--top", metavar="N", type=int, help="How many for each person. [default: 10]")
@option("--score", type=click.Choice(["common", "jaccard", "adamic-adar"]), help="What to rank by. [default: common]")
@option("--why", is_flag=True, help="List the common friends.")
@limits
@loading
@shared.writing
@shared.spark
def suggest(graphs: tuple[str, ...], **options: Any) -> None:
    """Suggest people not yet listed, by their common friends.

    logkin friends suggest friends.txt --top 3
    logkin friends suggest friends.txt --user Ana --why --score jaccard
    """
    call("friends.suggest", *graphs, **options)


@friends.command(epilog=EPILOG)
@click.argument("graph", type=PATH)
@click.argument("a")
@click.argument("b")
@click.argument("more", nargs=-1)
@loading
@shared.writing_as(*shared.FORMATS, "svg")
def common(graph: str, a: str, b: str, more: tuple[str, ...], **options: Any) -> None:
    """Show the friends that two or more people share.

    logkin friends common friends.txt Ana Bob
    logkin friends common friends.txt Ana Bob Cy -o common.svg
    """
    call("friends.common", graph, a, b, *more, **options)


@friends.command(epilog=EPILOG)
@graph_paths
@loading
@shared.writing
def summary(graphs: tuple[str, ...], **options: Any) -> None:
    """Count people, links, components and triangles, and name the hubs.

    logkin friends summary friends.txt
    """
    call("friends.summary", *graphs, **options)
