"""IPv4 addresses as numbers."""

from logkin.kernels.declare import Bytes, Codes, kernel

DOT, ZERO = b".0"


@kernel
def dotted_numbers(text: Bytes, lengths: Codes, count: int, out: Codes) -> int:
    """Texts of these lengths follow each other. One that is no four numbers up to 255 gets 0."""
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
