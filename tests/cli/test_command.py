import os
import signal
import subprocess
import sys
import time

import pytest

from tests.logs import COMMAND, hit, run, wait_for

MANY = (hit() + "\n").encode() * 150_000


def test_help_does_not_import_polars():
    for command in ([], ["count"], ["friends", "pairs"]):
        done = subprocess.run(
            [sys.executable, "-X", "importtime", *COMMAND[1:], *command, "--help"], capture_output=True, text=True
        )
        assert "Usage: logkin" in done.stdout
        assert "click" in done.stderr
        assert "polars" not in done.stderr


def test_head_ends_the_run_quietly(write):
    with subprocess.Popen([*COMMAND, "clean", write(MANY)], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"ip,time,url,status,bytes\n"
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize(
    "command",
    [["clean", "-o", "out.parquet"], ["clean", "-o", "out/"], ["sql", "SELECT ip FROM hits", "-o", "out.csv"]],
)
@pytest.mark.many_cases
def test_an_interrupt_ends_quietly_and_leaves_nothing(tmp_path, number, command):
    settings = {
        "cwd": tmp_path,
        "env": {**os.environ, "TMPDIR": str(tmp_path)},
        "stdin": subprocess.PIPE,
        "stderr": subprocess.PIPE,
    }
    with subprocess.Popen(
        [*COMMAND, *command, "-"], preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL), **settings
    ) as process:
        process.stdin.write(MANY)
        wait_for(lambda: os.listdir(tmp_path))
        process.send_signal(number)
        assert (process.wait(20), process.stderr.read()) == (128 + number, b"")
    assert os.listdir(tmp_path) == []


def test_a_full_temporary_disk_is_a_clear_error(write):
    script = (
        "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (999, 999))\nfrom logkin.cli import main; main()"
    )
    command = [sys.executable, "-c", script, "clean", "--sort", "--memory", "1MB", write(MANY), write(MANY)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, "")
    assert "Error: cannot write temporary files" in done.stderr
    assert "TMPDIR" in done.stderr


def test_a_terminal_gets_a_table_and_on_long_runs_a_bar():
    pty = pytest.importorskip("pty")
    screen, terminal = pty.openpty()
    settings = {
        "stdin": subprocess.PIPE,
        "stdout": terminal,
        "stderr": terminal,
        "env": {**os.environ, "TERM": "xterm"},
    }
    with subprocess.Popen([*COMMAND, "count", "-", "--metrics", "requests"], **settings) as process:
        process.stdin.write(MANY)
        time.sleep(1.1)
        process.communicate(MANY)
    shown = os.read(screen, 1 << 16).decode()
    assert "Working" in shown
    assert shown.endswith("requests\r\n────────\r\n 300,000\r\n")


def test_shell_completion_knows_commands_and_columns():
    def complete(words):
        env = {"_LOGKIN_COMPLETE": "bash_complete", "COMP_WORDS": words, "COMP_CWORD": str(words.count(" "))}
        return run(env={**os.environ, **env}).stdout.split()

    assert complete("logkin fri") == ["plain,friends"]
    assert complete("logkin count a.log --by day,ro") == ["plain,day,route"]


@pytest.mark.parametrize("form", ["table", "html", "json"])
@pytest.mark.many_cases
def test_the_locale_changes_nothing(write, form):
    log = write(hit(url="/café", referrer="https://bücher.example/"), hit(agent="GPTBot/1.2"), "é is no record")
    in_ascii = {**os.environ, "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert run("report", log, "--format", form, env=in_ascii).stdout == run("report", log, "--format", form).stdout


@pytest.mark.parametrize(
    ("words", "remedy"),
    [
        ("count LOG --by path status", "If it belongs to --by, join its names with commas"),
        ("count --metrics=requests, bytes LOG", "If it belongs to --metrics"),
        ("count LOG --sort requests desc", "as in bytes:asc"),
        ("count LOG --where status = 404", "put the whole condition in quotes"),
        ("report LOG out.html --show-ips", "use: -o out.html"),
        ("ingest LOG hits", "The store comes first"),
        ("count --by path access_log", "access_log does not exist. Check the path."),
        ("clean --sort LOG access_log", "access_log does not exist. Check the path."),
        ("count LOG -o a.csv b.parquet", "b.parquet does not exist. Check the path."),
    ],
)
@pytest.mark.many_cases
def test_a_word_that_was_meant_for_an_option_is_not_just_a_missing_file(write, words, remedy):
    log = write(hit())
    assert remedy in run(*(log if word == "LOG" else word for word in words.split()), status=1).stderr


def test_repeated_conditions_must_all_hold(write):
    log = write(hit(url="/a"), *[hit(url="/b", status=404)] * 2, hit(url="/c", status=404, method="POST"))
    count = ("count", log, "--by", "path", "--metrics", "requests", "--no-header")
    assert run(*count, "--where", "status = 404 OR false", "--where", "method = 'GET'").stdout == "/b,2\n"
    assert run(*count, "--having", "requests = 1", "--having", "errors > 0").stdout == "/c,1\n"


@pytest.mark.parametrize(
    ("words", "status", "said"),
    [
        ("LOG", 2, "a command comes before the input, as in: logkin report "),
        ("count LOG --by date", 2, "Did you mean 'day'?"),
        ("count LOG --by path --where requests>9", 2, "count --having"),
        ("count LOG --by day --compare 1m", 2, "m is minutes, and mo months"),
        ("count LOG --since 2026-03-05 --until 2026-03-04 --quiet", 0, "--since is not before --until"),
        ("count LOG --where method='get'", 0, "upper and lower case differ"),
        ("count LOG --by path --metrics page_views --limit 5", 0, "add --sort page_views"),
        ("count LOG --log-format common", 0, "bots count as people in page_views, visitors"),
    ],
)
@pytest.mark.many_cases
def test_a_likely_misunderstanding_is_named(write, words, status, said):
    log = write(hit().partition(' "-"')[0] if "common" in words else hit())
    assert said in run(*(log if word == "LOG" else word for word in words.split()), status=status).stderr
