"""The docs' commands run, and the docs name all that the product has."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import click
import pytest

import logkin
from bench import weblog
from logkin.cli import cli
from tests.logs import ROOT

PAGES = {path.name: path.read_text("utf-8") for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
ALL = "\n".join(PAGES.values())


def examples(page):
    blocks = re.findall(r"(?s)```(sh|python)\n(.*?)```", PAGES[page])
    return [(language, code) for language, code in blocks if language == "python" or code.startswith("logkin")]


@pytest.mark.parametrize("page", [*filter(examples, PAGES)])
@pytest.mark.slow
def test_the_examples_run(tmp_path, page):
    weblog.write(weblog.hits(3000), weblog.combined(), tmp_path / "access.log")
    shutil.copy(ROOT / "examples/friends.txt", tmp_path)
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
