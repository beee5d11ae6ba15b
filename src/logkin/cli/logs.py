"""The commands for logs."""

from typing import Any

import click
from click import option

from logkin.cli import options as shared
from logkin.cli.calls import call
from logkin.cli.help import Command
from logkin.cli.options import PATH, completing, log_paths

EPILOG = (
    "LOG is a file, folder, glob, tar or zip archive, store, Parquet file of hits, hdfs:// or s3:// URL, "
    "or - for standard input; plain or compressed."
)


@click.command(cls=Command, epilog=EPILOG)
@log_paths()
@option("-o", "--output", default="-", type=PATH, help="An .html, .md, .json or .xlsx file. [default: the terminal]")
@option(
    "--format", type=click.Choice(["table", "html", "markdown", "json", "xlsx"]), help="The form, whatever the name."
)
@option("--title", metavar="TEXT", help="The report's name. [default: the site's domain]")
@option("--each", metavar="COL", shell_complete=completing("column"), help="A file for each value, in -o FOLDER/.")
@shared.panel
@option("--show-ips", is_flag=True, help="Keep full client addresses in a file.")
@option("-f", "--follow", is_flag=True, help="Draw the summary again as lines arrive.")
@shared.time_format
@shared.reading
@shared.spark
def report(logs: tuple[str, ...], **options: Any) -> None:
    """Summarise the traffic, in the terminal or as a file.

    logkin report access.log
    logkin report /var/log/nginx/ --period last-week -o week.md
    logkin report /var/log/nginx/ --period 2026-03 --each device -o reports/
    logkin report access.log --panel os --where "path LIKE '/blog/%'"
    """
    call("report", logs, **options)


@click.command(cls=Command, epilog=EPILOG)
@log_paths()
@option("--port", metavar="N", type=int, help="0 takes any free port. [default: 7878]")
@option("--host", metavar="ADDRESS", help="Where to listen. [default: 127.0.0.1]")
@option("--store", metavar="STORE", type=shared.PATH, help="Keep the logs' history in this store, and show all of it.")
@shared.panel
@shared.selection
@shared.parsing
@shared.anonymize
@shared.keep_copies
@option(
    "--memory",
    metavar="SIZE",
    help="Past about this much memory, older days wait on disk. [default: half of what is available]",
)
def serve(logs: tuple[str, ...], **options: Any) -> None:
    """Serve a live dashboard, in which every row is a filter.

    logkin serve /var/log/nginx/
    logkin serve /var/log/nginx/ --store /var/lib/logkin
    ssh web1 tail -F /var/log/nginx/access.log | logkin serve -

    It prints a URL with a token. LOGKIN_TOKEN fixes the token.
    """
    call("serve", logs, **options)


@click.command(cls=Command, epilog=EPILOG)
@log_paths()
@option("--by", metavar="COL,COL", multiple=True, shell_complete=completing("column"), help="The columns to group by.")
@option(
    "--metrics",
    metavar="M,M",
    multiple=True,
    shell_complete=completing("metric"),
    help="The figures. [default: requests,ips,page_views,visitors,bytes]",
)
@option("--sort", metavar="COL", help="A metric, largest first, or a column. Add :asc or :desc to choose.")
@option("--limit", metavar="N", type=int, help="Only the first N rows.")
@option("--compare", metavar="SPAN", help="Add each metric's value one span earlier, and its change: 1h, 7d, 1mo.")
@shared.condition("--having", help='Only rows whose metrics meet a condition: "error_rate > 0.05".')
@option("--fill", is_flag=True, help="Give a table by time a row for each empty bucket.")
@option("--fail-if-any", is_flag=True, help="Exit with status 3 if any row remains.")
@shared.writing
@shared.time_format
@shared.reading
@shared.spark
def count(logs: tuple[str, ...], **options: Any) -> None:
    """Count requests, addresses, visitors and more, by any columns.

    logkin count access.log --by day
    logkin count access.log --by path --where "status = 404" --limit 20
    logkin count access.log --by entry_source --metrics visitors,bounce_rate --where is_page_view --compare 7d

    `logkin columns` lists the columns and metrics.
    """
    call("count", logs, **options)


@click.command(cls=Command, epilog=EPILOG)
@log_paths()
@option("--page", metavar="URL", multiple=True, help="Limit pv and ip to this exact URL.")
@option("--pages", metavar="FILE", type=PATH, help="The same, for each line of a file.")
@shared.writing
@shared.reading
@shared.spark
def kpi(logs: tuple[str, ...], **options: Any) -> None:
    """Make the five classic tables: pv, ip, time, browser, domain.

    logkin kpi access.log
    logkin kpi access.log --page /pricing -o kpi/

    They cover the requests with status below 400. With -o DIR/, each is a job folder, as in DIR/pv/part-00000.
    """
    call("kpi", logs, **options)


@click.command(cls=Command, epilog=EPILOG)
@log_paths()
@option(
    "--fields",
    metavar="COL,COL",
    multiple=True,
    shell_complete=completing("column"),
    help="The columns to write. `all` is every parsed one. [default: ip,time,url,status,bytes; in Parquet, all]",
)
@option("--unique", is_flag=True, help="Drop rows that repeat an earlier row.")
@option("--sort", is_flag=True, help="Sort the rows by their fields.")
@option("--limit", metavar="N", type=int, help="Only the first N rows.")
@option("-f", "--follow", is_flag=True, help="Go on with the lines that are written later.")
@shared.writing
@shared.time_format
@shared.reading
@shared.spark
def clean(logs: tuple[str, ...], **options: Any) -> None:
    """Write one row for each request.

    logkin clean access.log --where "status >= 500" --limit 20
    logkin clean access.log --fields time,ip,path,browser,is_bot -o hits.parquet

    `logkin columns` lists the columns.
    """
    call("clean", logs, **options)


@click.command(cls=Command, epilog=EPILOG)
@log_paths()
@option(
    "--metric",
    metavar="M,M",
    multiple=True,
    help="The figures to watch. [default: requests,server_errors,errors,page_views,p95_ms,bytes]",
)
@option("--between", metavar="FROM TO", nargs=2, help="Explain this period. A bare time is on the log's last day.")
@option("--recent", metavar="SPAN", help="Only incidents that reach into the last SPAN, such as 15m.")
@option("--fail-if-any", is_flag=True, help="Exit with status 3 if there is an incident.")
@shared.writing
@shared.time_format
@shared.reading
@shared.spark
def explain(logs: tuple[str, ...], **options: Any) -> None:
    """Say what changed, when, and why.

    logkin explain access.log
    logkin explain /var/log/nginx/ --between 12:00 12:30 --metric server_errors
    logkin explain /var/log/nginx/ --recent 6h

    It finds surges, drops and gaps, and for each a condition that accounts for the change.
    """
    call("explain", logs, **options)


@click.command(cls=Command, epilog=EPILOG)
@log_paths()
@option("--step", metavar="STEP", multiple=True, required=True, help="A path glob, 'POST /a' or a condition, in order.")
@option("--by", metavar="COL,COL", multiple=True, shell_complete=completing("column"), help="A funnel for each value.")
@shared.writing
@shared.time_format
@shared.reading
@shared.spark
def funnel(logs: tuple[str, ...], **options: Any) -> None:
    """Count the visits that took some steps in order.

    logkin funnel access.log --step / --step /pricing
    logkin funnel access.log --step '/shop/*' --step 'POST /cart' --by entry_source
    """
    call("funnel", logs, **options)


@click.command(cls=Command, epilog=EPILOG)
@log_paths()
@option("--allow", metavar="CIDR", multiple=True, help="Never list this address or range.")
@shared.writing_as("plain", "nginx", "apache", "nftables", *shared.FORMATS)
@shared.time_format
@shared.reading
@shared.spark
def blocklist(logs: tuple[str, ...], **options: Any) -> None:
    """List the addresses that scanned, guessed passwords or flooded.

    logkin blocklist access.log
    logkin blocklist /var/log/nginx/ --since 7d --format nginx -o blocklist.conf

    It leaves out proxies, private addresses, and any that a person or a search engine also used.
    """
    call("blocklist", logs, **options)


@click.command(cls=Command, epilog=EPILOG)
@click.argument("query")
@log_paths()
@shared.writing
@shared.time_format
@shared.reading
def sql(query: str, logs: tuple[str, ...], **options: Any) -> None:
    """Run SQL over the table `hits`.

    logkin sql "SELECT status, COUNT(*) FROM hits GROUP BY status" access.log
    logkin sql "SELECT time, url, bytes FROM hits ORDER BY bytes DESC LIMIT 5" access.log

    The dialect is Polars' SQL. `logkin columns` lists the columns.
    """
    call("sql", query, logs, **options)


@click.command(cls=Command)
@log_paths(required=False)
@shared.parsing
@shared.anonymize
@shared.writing
def formats(logs: tuple[str, ...], **options: Any) -> None:
    """List the log formats, or show how each file would be read.

    logkin formats
    logkin formats access.log
    """
    is_text = logs and options["output"] == "-" and not options["format"]
    call("formats", logs, **{**options, **({"format": "table"} if is_text else {})})


@click.command(cls=Command)
@shared.writing
def columns(**options: Any) -> None:
    """List the columns and metrics, each with its meaning.

    logkin columns
    logkin columns -o columns.csv
    """
    call("describe_columns", **options)


COMMANDS = (report, serve, count, clean, explain, funnel, blocklist, sql, kpi, formats, columns)
