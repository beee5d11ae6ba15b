"""`columns`: what can be counted, and by what."""

from typing import Any, Unpack, overload

import polars as pl

from logkin.columns import GROUPS, PUBLIC
from logkin.files.output import Output, deliver_frame
from logkin.metrics import METRICS
from logkin.options import keywords
from logkin.options.keywords import public
from logkin.options.values import PathLike, pick


@overload
def describe_columns(*, output: None = None, **options: Unpack[keywords.TableOutput]) -> pl.DataFrame: ...
@overload
def describe_columns(*, output: PathLike, **options: Unpack[keywords.TableOutput]) -> None: ...
@public(keywords.TableOutput)
def describe_columns(**options: Any) -> pl.DataFrame | None:
    """The name, kind and meaning of each column and metric."""
    rows = [(one.name, kind, one.description) for kind, group in GROUPS.items() for one in group if one.name in PUBLIC]
    rows += [(metric.name, "metric", metric.description) for metric in METRICS.values()]
    return deliver_frame(pl.DataFrame(rows, ["name", "kind", "meaning"], orient="row"), pick(Output, options))
