"""What a request's visit says about it. `metrics/visits.py` makes these. They are null outside a visit."""

import polars as pl

from logkin.columns.column import Column
from logkin.columns.origin import CHANNEL
from logkin.columns.signs import CLIENT

POSITION = "_position"  # a hit's place in the input, from 1 on
OF_VISITS = (*CLIENT, "time", "_is_post", "_is_visitors_view")


# For each, the column of the page views that it takes its values from.
MADE_FROM = {
    "visit": POSITION,
    "entry_source": "_source_or_direct",
    "entry_channel": "channel",
    **dict.fromkeys(["entry_path", "exit_path", "previous_path", "next_path"], "path"),
}
OF_GOALS = ("goal", "visit_goals")  # `metrics/goals.py` makes these


def _column(name: str, dtype: pl.DataType | type[pl.DataType], description: str) -> Column:
    return Column(name, dtype, description, (*OF_VISITS, MADE_FROM.get(name, "is_bot")), step="visits")


COLUMNS = (
    Column(POSITION, pl.Int64),
    _column("visit", pl.Int64, "The visit's id: the place of its first page view among the input's requests."),
    _column("entry_path", pl.String, "The `path` of the visit's first page view."),
    _column(
        "entry_source", pl.String, "The `source` of that page view, or `Direct`. Null if the log has no referrers."
    ),
    _column("entry_channel", CHANNEL, "The `channel` of that page view."),
    _column("exit_path", pl.String, "The `path` of the visit's last page view."),
    _column("previous_path", pl.String, "The `path` of the visit's page view before this request."),
    _column("next_path", pl.String, "The `path` of the visit's page view after this request."),
    _column("goal", pl.String, "The first `--goal` that this request of a person completes."),
    _column("visit_goals", pl.String, "The goals that the visit completes, joined by commas."),
)
