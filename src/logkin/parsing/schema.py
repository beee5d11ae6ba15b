"""The columns that parsing gives every hit, and the bounds of their values."""

from collections.abc import Sequence
from datetime import UTC, datetime

import polars as pl

from logkin.times.zones import INSTANT

PARSED = pl.Schema(
    {
        "time": INSTANT,
        "ip": pl.String(),
        "peer_ip": pl.String(),
        "remote_user": pl.String(),
        "host": pl.String(),
        "method": pl.String(),
        "url": pl.String(),
        "protocol": pl.String(),
        "status": pl.Int16(),
        "bytes": pl.Int64(),
        "referrer": pl.String(),
        "user_agent": pl.String(),
        "duration_ms": pl.Float64(),
        "logs_agent": pl.Boolean(),
    }
)
MAX_BYTES = 10**14  # no response is this large, and sums of smaller ones do not overflow
YEARS = datetime(1970, 1, 1, tzinfo=UTC), datetime(2200, 1, 1, tzinfo=UTC)


def schema_of(columns: Sequence[str]) -> pl.Schema:
    """Parsed columns have their types. Any other name is a format's own field, and is text."""
    return pl.Schema({name: PARSED.get(name, pl.String()) for name in columns})
