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
        ("count LOG --by path status", "use commas: --by path,status"),
        ("count LOG --metrics requests, bytes", "use commas: --metrics requests,bytes"),
        ("count LOG --where status = 404", "put the whole condition in quotes"),
        ("report LOG out.html", "use: -o out.html"),
        ("count --by path acess.log", "acess.log does not exist. Check the path."),
        ("report acess.json", "acess.json does not exist. Check the path."),
    ],
)
def test_a_word_that_was_meant_for_an_option_is_not_just_a_missing_file(write, words, remedy):
    log = write(hit())
    assert remedy in run(*(log if word == "LOG" else word for word in words.split()), status=1).stderr
