"""What the values in an access log look like. Inference finds fields by these patterns, and scores check them."""

from typing import NamedTuple

from logkin.addresses.networks import IPV4

IPV6 = rf"(?:[0-9a-fA-F]{{1,4}}:){{7}}[0-9a-fA-F]{{1,4}}|[0-9a-fA-F:]*::[0-9a-fA-F:]*(?:{IPV4})?"
ADDRESS = rf"(?:{IPV4}|{IPV6})"
SCHEME = r"[a-z][a-z0-9+.-]*://"
ENCODED_AGENT = r'Mozilla/[0-9.]+(?:\+|%20)[^ "]*'


class Shape(NamedTuple):
    """What a column's values look like. A value may be neither usual nor wrong."""

    usual: str  # fits a whole value, and no quote, so that it can stand in the pattern of a line
    wrong: str  # is searched for in a value, and shows that it belongs to another column


SHAPES = {
    "ip": Shape(ADDRESS, r"^[0-9]+$|[ /]"),
    "host": Shape(r"[\w.-]*[A-Za-z][\w.-]*(?::[0-9]+)?|[0-9.]+:[0-9]+", r"[ /]|^[0-9]+$|:.*[tz]$"),
    "remote_user": Shape(r'[^ ."]+|[^ "]*@[^ "]*', rf"^{ADDRESS}$|^[0-9]+\.[0-9]+$"),
    "method": Shape("[A-Z]+", "[^A-Za-z_-]"),
    "url": Shape('/[^"]*', r"^[^/*h]"),
    "referrer": Shape(f'{SCHEME}[^"]*', rf"^[A-Za-z][\w. -]*/v?[0-9]|^(?:{ADDRESS}|[0-9.]+)$"),
    "user_agent": Shape(
        r'(?:[^"/0-9][^"/]*)?[A-Za-z][^"/]*(?:/[^/"][^"]*)?',
        rf'^(?:{SCHEME}\S*|{ADDRESS}|[0-9.]+|{ENCODED_AGENT})$|"(?:$|\s")',
    ),
}
