"""Bytes by name. Within a kernel, `ord` would bring in all of Numba's strings."""

TAB, NEWLINE, CR, SPACE, QUOTE, BACKSLASH = b'\t\n\r "\\'
PLUS, COMMA, MINUS, POINT, SLASH, COLON, OPEN_ARRAY, CLOSE_BRACKET, OPEN_OBJECT = b"+,-./:[]{"
ZERO, NINE = b"09"
CAPITAL_A, CAPITAL_T, CAPITAL_Z = b"ATZ"
SMALL_A, SMALL_E, SMALL_F, SMALL_N, SMALL_T, SMALL_U = b"aefntu"
TO_SMALL = 32  # the bit that makes a letter small
