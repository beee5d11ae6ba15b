"""A number for each of some texts, which follow each other in one array."""

from logkin.kernels.declare import Bytes, Codes, Numbers, kernel
from logkin.kernels.primitives import mix

DOT, ZERO = b".0"
FNV_START, FNV_PRIME = 0xCBF29CE484222325 - 2**64, 0x100000001B3


@kernel
def dotted_numbers(text: Bytes, lengths: Codes, count: int, out: Codes) -> int:
    """IPv4 addresses as numbers. A text that is no four numbers up to 255 gets 0."""
    start = 0
    for row in range(count):
        number = octet = digits = dots = 0
        is_valid = lengths[row] <= 15
        for at in range(start, start + min(lengths[row], 15)):
            if text[at] == DOT:
                is_valid &= digits > 0
                number, octet, digits, dots = number * 256 + octet, 0, 0, dots + 1
            else:
                octet, digits = octet * 10 + text[at] - ZERO, digits + 1
                is_valid &= (text[at] >= ZERO) & (text[at] <= ZERO + 9) & (octet <= 255)
        out[row] = number * 256 + octet if is_valid and dots == 3 and digits else 0
        start += lengths[row]
    return 0


@kernel
def hash_texts(text: Bytes, lengths: Codes, count: int, out: Numbers) -> int:
    """The FNV-1a hash of each text, mixed once more so that its high bits depend on the last bytes too."""
    start = 0
    for row in range(count):
        number = FNV_START
        for at in range(start, start + lengths[row]):
            number = (number ^ text[at]) * FNV_PRIME
        out[row] = mix(number, FNV_START)
        start += lengths[row]
    return 0
