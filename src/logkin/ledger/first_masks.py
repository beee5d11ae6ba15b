"""How the first stores masked addresses within text. Their digests and rows depend on it, so it must never change."""

import polars as pl

from logkin.base.text import patch

WHOLE_IPV4 = r"(?-u:\b)([0-9]{1,3}\.[0-9]{1,3}\.[0-9]{1,3}\.)[0-9]{1,3}(?-u:\b)"
MAY_HOLD_ADDRESS = r"\.[0-9]{1,3}\.[0-9]{1,3}\.[0-9]|::|:(?:[0-9a-fA-F]{1,4}:){6}"
GROUP = "[0-9a-fA-F]{1,4}"
WHOLE_IPV6 = rf"(?-u:\b)((?:{GROUP}:){{1,3}})(?:(?:{GROUP}:)*:[0-9a-fA-F:]*|(?:{GROUP}:){{4}}{GROUP})"


def masked_as_in_version_1(text: pl.Series) -> pl.Series:
    def masked(some: pl.Series) -> pl.Series:
        return some.str.replace_all(WHOLE_IPV4, "${1}0").str.replace_all(WHOLE_IPV6, "${1}:")

    return patch(text, text.str.contains(MAY_HOLD_ADDRESS), masked)
