"""The docs' commands run, and the docs name all that the product has."""

import gzip
import os
import re
import shlex
import shutil
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import click
import pytest

import logkin
from bench import weblog
from logkin.cli import cli
from tests.logs import COMMAND, ROOT, hit

PAGES = {path.name: path.read_text("utf-8") for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
ALL = "\n".join(PAGES.values())


def examples(page):
    blocks = re.findall(r"(?s)```(sh|python)\n(.*?)```", PAGES[page])
    return [(language, code) for language, code in blocks if language == "python" or code.startswith("logkin")]


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page) and page != "guide.md"])
@pytest.mark.slow
def test_the_examples_run(tmp_path, page):
    weblog.write(weblog.hits(3000), weblog.combined(), tmp_path / "access.log")
    shutil.copy(ROOT / "examples/friends.txt", tmp_path)
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    (tmp_path / "robots.txt").write_text("User-agent: *\nDisallow: /cart\n")
    env = {**os.environ, "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])}
    for language, code in examples(page):
        command = [sys.executable, "-c", code] if language == "python" else ["sh", "-ec", code]
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        assert "Warning" not in done.stderr


def commands(group=cli, name="logkin"):
    for word, command in group.commands.items():
        yield from (
            commands(command, f"{name} {word}") if isinstance(command, click.Group) else [(f"{name} {word}", command)]
        )


def test_every_command_option_and_function_is_documented():
    options = {name for _, command in commands() for one in command.params for name in one.opts if name[:2] == "--"}
    names = [*(name for name, _ in commands()), *options, *(f"logkin.{name}" for name in logkin.__all__)]
    assert [name for name in names if not re.search(rf"{re.escape(name)}(?![\w-])", ALL)] == []


def test_the_reference_tables_are_the_products_own():
    for name, _, meaning in logkin.describe_columns().rows():
        assert re.search(rf"\| `{name}` \|.* {re.escape(meaning)} \|", PAGES["columns.md"]), name
    assert [name for name in logkin.formats()["name"] if f"`{name}`" not in PAGES["formats.md"]] == []


def test_links_lead_somewhere():
    for page, text in PAGES.items():
        for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", text):
            path = (ROOT if page == "README.md" else ROOT / "docs") / (target or page)
            assert path.exists(), (page, target)
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", PAGES[path.name])
                assert anchor in [re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings]


@pytest.mark.parametrize(
    ("is_silent", "statuses"),
    [(False, [0, 0, 0, 0, 3, 3, 0, 0]), (True, [0, 0, 0, 0, 0, 0, 3, 0])],
    ids=["failing", "silent"],
)
@pytest.mark.slow
def test_the_cron_lines_work_on_a_rotated_folder(tmp_path, is_silent, statuses):
    """The guide's ingest, prune, summary and block list; the three alerts; the store's ingest.

    Rotation has just left access.log empty.
    """
    now, folder = datetime.now(UTC), tmp_path / "log/nginx"

    def lines(minutes_ago, **fields):
        times = (now - timedelta(minutes=minutes) for minutes in minutes_ago)
        return "".join(hit(at=f"{time:%d/%b/%Y:%H:%M:%S %z}", **fields) + "\n" for time in times).encode()

    for path in (folder, tmp_path / "www"):
        path.mkdir(parents=True)
    (folder / "access.log.2.gz").write_bytes(gzip.compress(lines(range(2880, 1440, -1))))
    latest = b"" if is_silent else lines(range(69, 1, -1)) + lines([1] * 40, status=500)
    (folder / "access.log.1").write_bytes(lines(range(1440, 70, -1)) + latest)
    (folder / "access.log").touch()
    found = []
    for line in re.findall(r"(?m)^[\d*].*", "".join(re.findall(r"(?s)```cron\n(.*?)```", ALL))):
        command = line.split(maxsplit=6)[6].replace("/var/", f"{tmp_path}/")
        command = command.replace("/etc/nginx/", f"{tmp_path}/").removesuffix(" && nginx -s reload")
        command = command.replace("/usr/local/bin/logkin", shlex.join(COMMAND))
        found.append(subprocess.run(command, shell=True, cwd=tmp_path, capture_output=True).returncode)
    assert found == statuses
