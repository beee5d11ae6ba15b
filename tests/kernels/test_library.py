"""The cache of compiled kernels. Each first run compiles for some seconds, so these tests share theirs."""

import ctypes
import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import logkin
from logkin.kernels import library, tallies
from tests.kernels import guards
from tests.logs import COMMAND, ROOT, hit, run

posix = pytest.mark.skipif(not hasattr(os, "getuid"), reason="needs POSIX")
SCRIPT = """
import io, logging, logkin, sys
logging.basicConfig(stream=(said := io.StringIO()), level="DEBUG")
print(logkin.count(sys.argv[1])["requests"].item(), "Compiling" in said.getvalue())
"""


def start(log, **places):
    """A process that prints the log's requests, and whether it had to compile."""
    env = {**os.environ, **{name: str(path) for name, path in places.items()}}
    return subprocess.Popen([sys.executable, "-c", SCRIPT, log], env=env, stdout=subprocess.PIPE, text=True)


def compiles(log, **places):
    return {"1 True\n": True, "1 False\n": False}[start(log, **places).communicate()[0]]


@posix
@pytest.mark.slow
def test_two_first_runs_leave_one_private_cache_and_a_damaged_one_is_replaced(write, tmp_path):
    log, folder = write(hit()), tmp_path / "cache/logkin"
    both = [start(log, XDG_CACHE_HOME=folder.parent) for _ in range(2)]
    assert [process.communicate()[0] for process in both] == ["1 True\n"] * 2
    (file,) = folder.iterdir()
    assert (folder.stat().st_mode & 0o777, file.stat().st_mode & 0o777) == (0o700, 0o600)
    assert not compiles(log, XDG_CACHE_HOME=folder.parent)

    code = file.read_bytes()
    file.write_bytes(code[:2000] + bytes(100) + code[2100:])
    assert compiles(log, XDG_CACHE_HOME=folder.parent)
    assert not compiles(log, XDG_CACHE_HOME=folder.parent)


@posix
@pytest.mark.slow
def test_without_a_home_the_cache_is_among_the_temporary_files_and_a_terminal_is_told_once(write, tmp_path):
    import pty

    log = write(hit())
    env = {**os.environ, "XDG_CACHE_HOME": str(log / "below a file"), "TMPDIR": str(tmp_path)}
    said = []
    for _ in range(2):
        terminal, its_end = pty.openpty()
        subprocess.run([*COMMAND, "count", log], env=env, stdout=its_end, stderr=its_end, check=True)
        said.append(os.read(terminal, 10_000).decode())
        os.close(its_end)
        os.close(terminal)
    assert ["Compiling" in text for text in said] == [True, False]
    assert len(list(tmp_path.glob(f"logkin-{os.getuid()}/kernels-*"))) == 1


@posix
def test_a_cache_that_others_could_write_is_not_used(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "missing/file"))
    (tmp_path / "missing").touch()
    library._write_cache("name", b"code")
    assert library._read_cache("name") == b"code"
    for path in (tmp_path / "logkin", tmp_path / "logkin/name"):
        mode = path.stat().st_mode
        path.chmod(mode | 0o020)
        assert library._read_cache("name") is None
        path.chmod(mode)
    monkeypatch.setattr(os, "getuid", lambda: 12345)
    assert library._read_cache("name") is None


@pytest.mark.skipif(os.name != "posix" or os.getuid() != 0, reason="needs root, to give files to other users")
@pytest.mark.parametrize(
    ("link", "link_owner", "folder_owner", "mode", "is_used"),
    [
        ("home/logkin", 0, 61234, 0o755, True),  # as systemd makes it for a DynamicUser
        ("home/logkin", 61234, 61234, 0o700, True),
        ("home/logkin", 1000, 61234, 0o700, False),
        ("home/logkin", 0, 1000, 0o755, False),
        ("home/logkin", 0, 61234, 0o775, False),
        ("tmp/logkin-61234", 1000, 61234, 0o700, False),
        ("tmp/logkin-61234", 0, 61234, 0o700, False),
    ],
)
def test_which_links_to_a_cache_are_followed(tmp_path, monkeypatch, link, link_owner, folder_owner, mode, is_used):
    folder, link = tmp_path / "private", tmp_path / link
    for path in (folder, link.parent):
        path.mkdir()
    folder.chmod(mode)
    link.symlink_to("../private")
    os.chown(folder, folder_owner, -1)
    os.lchown(link, link_owner, -1)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "home"))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "tmp"))
    monkeypatch.setattr(os, "getuid", lambda: 61234)
    assert [*library._private_folders()] == [link] * is_used


@pytest.mark.slow
def test_the_users_numba_settings_neither_reach_the_kernels_nor_change(write, tmp_path):
    write("debug: 1", name=".numba_config.yaml")
    write("print('Welcome', end='')", name="site/sitecustomize.py")
    settings = {"DISABLE_JIT": "1", "BOUNDSCHECK": "1", "OPT": "0", "CPU_NAME": "generic", "DEBUGINFO": "1"}
    env = {**os.environ, **{f"NUMBA_{name}": value for name, value in settings.items()}}
    env["XDG_CACHE_HOME"] = str(tmp_path)
    env["PYTHONPATH"] = os.pathsep.join(["site", str(Path(logkin.__file__).parent.parent)])
    script = f"import numba, sys; sys.executable = 'uwsgi'\n{SCRIPT}\nprint(numba.njit(own := lambda: 1) is own)"
    said = subprocess.check_output([sys.executable, "-c", script, write(hit())], env=env, cwd=tmp_path, text=True)
    assert said == "Welcome1 True\nTrue\n"
    (file,) = (tmp_path / "logkin").iterdir()
    library.load_kernels()
    assert file.read_bytes()[32:] == library._read_cache(file.name)


@pytest.mark.parametrize("executable", ["/missing/python", shutil.which("false")])
def test_a_compiler_that_cannot_run_is_a_clear_error(monkeypatch, executable):
    monkeypatch.setattr(sys, "exec_prefix", "/missing")
    monkeypatch.setattr(sys, "executable", executable)
    with pytest.raises(logkin.LogkinError, match="cannot compile logkin's kernels"):
        library._compile()


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
@pytest.mark.parametrize("job", ["count", "serve --port 0", "friends pairs"])
@pytest.mark.many_cases
def test_without_executable_memory_a_job_says_what_to_allow(write, job):
    prctl, set_mdwe = ctypes.CDLL(None).prctl, 65  # what MemoryDenyWriteExecute=yes sets
    if prctl(set_mdwe + 1, 0, 0, 0, 0) < 0:
        pytest.skip("needs Linux 6.3")
    path = ROOT / "examples/friends.txt" if "friends" in job else write(hit())
    done = run(*job.split(), path, status=1, timeout=60, preexec_fn=lambda: prctl(set_mdwe, 1, 0, 0, 0))
    assert "MemoryDenyWriteExecute=no" in done.stderr


def test_the_caches_name_follows_the_source_the_versions_and_the_processor(tmp_path, monkeypatch):
    shutil.copytree(Path(logkin.__file__).parent / "kernels", tmp_path / "kernels")
    monkeypatch.setattr(library, "__file__", str(tmp_path / "kernels/library.py"))
    names = [library._cache_name("one"), library._cache_name("another")]
    assert library._cache_name("one") == names[0]
    (tmp_path / "kernels/tallies.py").write_text("changed")
    names.append(library._cache_name("one"))
    monkeypatch.setattr(sys, "version", "4.0")
    names.append(library._cache_name("one"))
    (tmp_path / "_version.py").write_text("another Numba")
    monkeypatch.setattr(library, "find_spec", lambda _: SimpleNamespace(origin=str(tmp_path / "__init__.py")))
    assert len({*names, library._cache_name("one")}) == 5


def test_a_kernel_refuses_an_array_of_another_kind():
    for keys in (np.zeros(4, np.int64), np.zeros(8, np.uint32)[::2]):
        with pytest.raises(TypeError):
            guards.unguarded_call(tallies.tally, keys, 4, 0, np.zeros(1, np.int64))


@posix
def test_the_guards_catch_a_step_outside_an_array():
    script = (
        "import numpy as np; from logkin.kernels import tallies; from tests.kernels.guards import guarded_call;"
        "guarded_call(tallies.tally, np.array([4], np.uint32), 1, 0, np.zeros(4, np.int64))"
    )
    assert subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True).returncode < 0
