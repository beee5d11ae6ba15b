"""The kernels' machine code: compiled once, and then loaded from a cache in a few milliseconds."""

import hashlib
import os
import re
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from threading import Lock
from typing import Any

from logkin.base.errors import LogkinError
from logkin.base.notices import status

NO_EXECUTABLE_MEMORY = (
    "this process may not make memory executable, which logkin's compiled kernels need. "
    "In a systemd unit, set MemoryDenyWriteExecute=no. Under SELinux, allow execmem."
)

_loading = Lock()


def load_kernels() -> Any:
    """The engine that holds the machine code. Of several threads that need it, one loads it."""
    with _loading:
        return _engine()


def address_of(name: str) -> int:
    address: int = load_kernels().get_function_address(f"logkin_{name}")
    assert address, f"no kernel {name} was compiled"
    return address


def target_machine() -> tuple[Any, str]:
    """LLVM's code generator for this processor, and a description of both."""
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    cpu, features = llvm.get_host_cpu_name(), ""
    with suppress(RuntimeError):  # not every system tells
        features = llvm.get_host_cpu_features().flatten()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    machine = target.create_target_machine(cpu=cpu, features=features, opt=3, jit=True)
    return machine, f"{machine.triple} {cpu} {features} {llvm.llvm_version_info}"


@cache
def _engine() -> Any:
    import llvmlite.binding as llvm

    try:
        llvm.check_jit_execution()
    except OSError:
        raise LogkinError(NO_EXECUTABLE_MEMORY) from None
    machine, description = target_machine()
    name = _cache_name(description)
    code = _read_cache(name)
    if code is None:
        status("Compiling logkin's kernels for this machine. That happens once, and takes a few seconds.")
        code = _compile()
        _write_cache(name, code)
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return engine


def _compile() -> bytes:
    """The object code, from a process of its own, so that the user's Numba settings neither reach it nor change.

    Numba takes those from NUMBA_* variables, from a file in the working folder, and from the calling program.
    """
    import shutil
    import subprocess
    import sysconfig

    env = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    env["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, sys.path))
    # Where Python is embedded, as in uWSGI, sys.executable is the host program.
    installed = Path(sys.exec_prefix, "bin", f"python{sysconfig.get_config_var('LDVERSION')}")
    python = shutil.which(str(installed)) or sys.executable or "python"
    command = [python, "-P", "-m", "logkin.kernels.compiler"]
    try:
        done = subprocess.run(command, env=env, cwd=Path(__file__).parent, input=b"", capture_output=True)
        if found := re.search(rb"<code>(\w+)</code>", done.stdout):  # Python's start-up files may print too
            return bytes.fromhex(found[1].decode())
        cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2] or f"status {done.returncode}"
    except OSError as error:
        cause = str(error)
    raise LogkinError(f"cannot compile logkin's kernels: {cause}\nCheck that {python} runs, and can import numba.")


def _cache_name(processor: str) -> str:
    """The cache file's name. It changes with the source, the compiler and the processor."""
    numba = find_spec("numba")
    assert numba and numba.origin
    files = [*sorted(Path(__file__).parent.glob("*.py")), Path(numba.origin).with_name("_version.py")]
    facts = [processor.encode(), sys.version.encode(), *(path.read_bytes() for path in files)]
    return f"kernels-{hashlib.sha256(b''.join(facts)).hexdigest()[:32]}.bin"


def _private_folders() -> Iterator[Path]:
    """The user's cache folder, then one among the temporary files for a home that cannot be written."""
    from platformdirs import user_cache_path

    user = os.getuid() if hasattr(os, "getuid") else "user"
    for is_home in (True, False):
        try:
            folder = user_cache_path("logkin") if is_home else Path(tempfile.gettempdir(), f"logkin-{user}")
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            entry = folder.lstat()
            # For a DynamicUser, systemd makes the folder a link. Among the temporary files, anyone could make one.
            if _is_private(folder.stat() if is_home and entry.st_uid in (0, user) else entry):
                yield folder
        except (OSError, RuntimeError):
            continue


def _is_private(entry: os.stat_result) -> bool:
    """Whether only this user can change it. Whoever else could write the cache could run code as this user."""
    return not hasattr(os, "getuid") or (entry.st_uid == os.getuid() and not entry.st_mode & 0o022)


def _read_cache(name: str) -> bytes | None:
    for folder in _private_folders():
        with suppress(OSError), (folder / name).open("rb") as file:
            checksum, code = file.read(32), file.read()
            if _is_private(os.fstat(file.fileno())) and checksum == hashlib.sha256(code).digest():
                return code
    return None


def _write_cache(name: str, code: bytes) -> None:
    """The file appears whole, so first runs at the same time do no harm. Without a cache, every run compiles."""
    for folder in _private_folders():
        with suppress(OSError), tempfile.TemporaryDirectory(dir=folder) as drafts:
            draft = Path(drafts, name)
            draft.touch(mode=0o600)
            draft.write_bytes(hashlib.sha256(code).digest() + code)
            draft.replace(folder / name)
            return
