import shlex
import shutil

import pytest
from click.testing import CliRunner

from bench import weblog
from logkin.cli import cli
from tests.logs import ROOT
from tests.test_docs import commands

NAMES = ["logkin", "logkin store", "logkin friends", *(name for name, _ in commands())]


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.many_cases
def test_help_opens_with_examples_that_run(name, tmp_path, monkeypatch):
    usage, _, examples, *rest = CliRunner().invoke(cli, [*name.split()[1:], "--help"]).output.split("\n\n")
    assert usage.startswith("Usage:") and examples.startswith("Examples:")
    assert max(paragraph.count("\n  -") for paragraph in rest) <= 9
    monkeypatch.chdir(tmp_path)
    weblog.write(weblog.hits(1000), weblog.combined(), "access.log")
    shutil.copy(ROOT / "examples/friends.txt", ".")
    lines = examples.replace("/var/log/nginx/", "access.log").splitlines()[1:]
    for line in ["logkin ingest history access.log", *lines] if "store" in name else lines:
        if " serve " in line:  # it would never end
            cli.commands["serve"].make_context("serve", shlex.split(line.partition(" serve ")[2]))
        else:
            done = CliRunner().invoke(cli, shlex.split(line)[1:])
            assert done.exit_code == 0, (line, done.output, done.exception)
