"""`blocklist`: addresses whose conduct was hostile, as a table or as a server's configuration."""

from dataclasses import replace
from typing import Any, Unpack, overload

import polars as pl

from logkin.addresses.networks import networks
from logkin.base.errors import UsageError
from logkin.base.notices import notice, plural
from logkin.columns.filters import Filters
from logkin.conduct.blocklist import CHOSEN, COLUMNS, FIGURES, blocklist_of
from logkin.conduct.configurations import CONFIGURATIONS
from logkin.files.output import Rows
from logkin.files.output_formats import FORMATS
from logkin.files.targets import new_file
from logkin.options import keywords
from logkin.options.keywords import public
from logkin.options.values import Logs, Names, PathLike, names
from logkin.pipeline.load import load
from logkin.pipeline.options import Options
from logkin.pipeline.planner import Wants
from logkin.pipeline.run import Run, open_run


@overload
def blocklist(*logs: Logs, output: None = None, **options: Unpack[keywords.Blocklist]) -> pl.DataFrame: ...
@overload
def blocklist(*logs: Logs, output: PathLike, **options: Unpack[keywords.Blocklist]) -> None: ...
@public(keywords.Blocklist)
def blocklist(*logs: Logs, allow: Names | None = None, **options: Any) -> pl.DataFrame | None:
    """The addresses that scanned, guessed passwords or flooded, and that no person used. The busiest comes first.

    `allow` names addresses and ranges that are never listed. `format` may also be plain, nginx, apache or nftables.
    Returns the rows, or None if they went to `output`.
    """
    allowed = networks(names(allow))
    with open_run(logs, Options.of(options)) as run:
        _check(run)
        # The filters choose the evidence. A person protects an address whenever they used it.
        wants = Wants(COLUMNS, FIGURES, tests={CHOSEN: run.filters})
        loaded = load(replace(run, filters=Filters()), wants)
        trusted = networks(one for one in names(run.inputs.parsing.trust_proxy) if one != "none")
        found = blocklist_of(loaded.partitions, trusted, allowed)
        result = _deliver(loaded.run, found.rows)
    if found.rows.is_empty():
        notice("The list is empty.")
    left_out = {
        "whose address a person or a search engine also used.": found.also_used,
        "known only from a header. If your proxy sets it, pass that proxy with --trust-proxy.": found.from_headers,
        "with a referrer that may be another site's. Name your own with --site.": found.from_unsure_site,
    }
    for why, count in left_out.items():
        if count:
            notice(f"Left out {plural(count, 'hostile client')} {why}")
    if "referrer" in loaded.lacks and len(found.rows):
        notice("The input has no referrers, so a request that another site's page caused counts as the client's own.")
    replace(loaded.run, filters=run.filters).conclude(loaded.account)
    return result


def _check(run: Run) -> None:
    output = run.output
    run.check_columns(run.filters.columns)
    if run.is_masked:
        raise UsageError("the store holds masked addresses, and each stands for a whole network. Use the logs.")
    if run.inputs.accounting.anonymize:
        raise UsageError("a blocklist needs full addresses. Leave out --anonymize.")
    if output.is_folder and output.kind in CONFIGURATIONS:
        raise UsageError(f"--format {output.kind} is one file. Name a file with -o.")
    output.check(run.inputs.paths, (*CONFIGURATIONS, *FORMATS))


def _deliver(run: Run, rows: pl.DataFrame) -> pl.DataFrame | None:
    output = run.output
    if output.output is None or output.kind not in CONFIGURATIONS:
        return run.deliver(Rows.of(run.engine.items([rows]), rows.schema))[0]
    with new_file(output.output) as file:
        file.write(CONFIGURATIONS[output.kind](rows).encode())
    return None
