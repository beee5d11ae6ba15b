"""Cells, and what CSV makes of them, from the command and from the page alike."""

from tests.logs import FIREFOX, GOOGLEBOT, hit

SIGNS = "=+-@\uff1d\uff0b\uff0d\uff20"  # OWASP's, and their full-width forms
UNCHANGED = [
    *("-5", "+1.5e3", "a;b", "a=b", "a-b", "a,=1", "a;", "a; b=1", "a\r\nb", "a\tb", "'=1", "a;'=1"),
    *(FIREFOX, GOOGLEBOT, "x (a;+http://a.test/?b=1) y (z)", "x (a; +bot.example)"),
]
IN_CSV = {
    **{f"{sign}A1": f"'{sign}A1" for sign in SIGNS},
    **{f"/x{gap}{sign}A1": f"/x{gap}'{sign}A1" for sign in SIGNS for gap in ";\t\r\n"},
    **{f"{start}x": f"'{start}x" for start in "\t\r\n"},
    "/x;=1+1;y": "/x;'=1+1;y",
    "=1;=2;;=3": "'=1;'=2;;'=3",
    "\t=1": "'\t'=1",
    " =1": "' =1",
    '"=1': "'\"=1",
    'a;"=1"': 'a;\'"=1"',
    'a; " +1+1': "a;' \" +1+1",
    "a\r\n=1": "a\r\n'=1",
    "a;-5": "a;'-5",  # the next cells would continue it
    "+http://a.test/": "'+http://a.test/",
    "a; +cmd|' /C calc'!A0": "a;' +cmd|' /C calc'!A0",
    "a; +http://a+cmd|x!A0": "a;' +http://a+cmd|x!A0",
    "a; +SUM(A1)": "a;' +SUM(A1)",
    **{cell: cell for cell in UNCHANGED},
}


def hits_with_agents(agents):
    return [hit(agent="".join(f"\\x{byte:02x}" for byte in agent.encode())) for agent in agents]
