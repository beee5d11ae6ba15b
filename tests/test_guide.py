"""The guide's commands print what it shows, when they are run in its order at a terminal."""

import fcntl
import os
import pty
import re
import shutil
import struct
import subprocess
import sys
import termios
from contextlib import suppress
from pathlib import Path

import pytest

from tests.logs import ROOT

ENV = {
    **os.environ,
    "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
    "NO_COLOR": "1",
    "TERM": "dumb",  # no progress bar
    "COLUMNS": "80",
}


def steps(page):
    """Each command, and the output that the page shows for it. A Python block's output is the text block after it."""
    for language, code, printed in re.findall(r"(?s)```(console|python)\n(.*?)```(?:\n\n```text\n(.*?)```)?", page):
        if language == "python":
            yield [sys.executable, "-c", code], printed
        else:
            for command, shown in re.findall(r"(?m)^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", code):
                if command.startswith("logkin serve"):  # its port may be taken
                    command, shown = f"exec {command} --port 0", shown.replace(":7878/", ":…/")
                yield ["sh", "-c", command], shown


def on_terminal(command, folder):
    """The exit status, and all that was printed. A server is stopped once it has printed its URL."""
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 200, 80, 0, 0))
    printed = b""
    with subprocess.Popen(command, cwd=folder, env=ENV, stdin=subprocess.DEVNULL, stdout=theirs, stderr=theirs) as job:
        os.close(theirs)
        with suppress(OSError):  # which is how a terminal ends
            while data := os.read(ours, 65536):
                printed += data
                if re.search(rb"\?token=\S+\r\n$", printed):
                    job.terminate()
    os.close(ours)
    return job.returncode, re.sub(r"(?m) +$", "", printed.decode().replace("\r\n", "\n"))


def fits(shown, printed):
    """Whether the output is what the page shows. There, … stands for the rest of a line, or alone for any lines."""
    lines = (r"(?:.*\n)*?" if line == "…" else re.escape(line).replace("…", ".*") + "\n" for line in shown.splitlines())
    return re.fullmatch("".join(lines), printed) is not None


def test_output_that_differs_does_not_fit():
    assert fits("a\n…\nd…\n", "a\nb\nc\nde\n")
    assert not any(fits("a\n…\nd\n", printed) for printed in ("a\n", "x\na\nd\n", "a\nd\nx\n", "a\nde\n"))


@pytest.mark.slow
def test_the_guide_shows_what_its_commands_print(tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path, dirs_exist_ok=True)
    page, faults = (ROOT / "docs/guide.md").read_text("utf-8"), []
    assert len(list(steps(page))) == page.count("\n$ ") + page.count("```python")
    for command, shown in steps(page):
        status, printed = on_terminal(command, tmp_path)
        if status != (143 if "logkin serve" in command[-1] else 0) or not fits(shown, printed):
            faults.append(f"$ {command[-1]}\n{printed}(status {status})")
    assert not faults, "\n\n".join(faults)
