"""The kernels' machine code: compiled once, and then loaded from a cache in a few milliseconds."""

import hashlib
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from threading import Lock
from typing import Any

from logkin.notices import status

_loading = Lock()


def load_kernels() -> Any:
    """The engine that holds the machine code. Of several threads that need it, one loads it."""
    with _loading:
        return _engine()


def address_of(name: str) -> int:
    address: int = load_kernels().get_function_address(f"logkin_{name}")
    assert address, f"no kernel {name} was compiled"
    return address


@cache
def _engine() -> Any:
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    cpu, features = llvm.get_host_cpu_name(), ""
    with suppress(RuntimeError):  # not every system tells
        features = llvm.get_host_cpu_features().flatten()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    machine = target.create_target_machine(cpu=cpu, features=features, opt=3, jit=True)
    name = _cache_name(f"{machine.triple} {cpu} {features} {llvm.llvm_version_info}")
    code = _read_cache(name)
    if code is None:
        status("Compiling logkin's kernels for this machine. That happens once, and takes a few seconds.")
        from logkin.kernels.compiler import compile_kernels

        code = compile_kernels(machine)
        _write_cache(name, code)
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return engine


def _cache_name(processor: str) -> str:
    """It changes with all that the machine code depends on: the source, the compiler and the processor."""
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
            if _is_private(folder.lstat()):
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
