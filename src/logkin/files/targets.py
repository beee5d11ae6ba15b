"""Files and job folders that appear whole or not at all, and never replace an input."""

import os
import re
import secrets
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

from logkin.base.errors import LogkinError
from logkin.base.notices import progress
from logkin.files.disks import disk_of, is_url
from logkin.files.entries import base_name, walk

STDOUT = "-"
JOB_FILE = r"_SUCCESS|part-(?:[mr]-)?[0-9]{5,}(?:\.[a-z]+)?|\.(?:_SUCCESS|part-.*)\.crc"

_drafts: set[str] = set()
_changing = threading.RLock()  # held while a draft comes into being or takes its place


def is_folder(path: str) -> bool:
    """A path that ends in a slash asks for a job folder."""
    return path.endswith(("/", os.sep))


def check_target(path: str, inputs: Iterable[str] = (), *, overwrite: bool = False) -> None:
    """Refuse, before any work is done, a target that would destroy something."""
    if path == STDOUT:
        return
    with writing(path):
        if not (existing := disk_of(path).entry(path.rstrip("/" + os.sep) or path)):
            return
        if existing.is_folder and not is_folder(path):
            raise LogkinError(f"{path} is a folder. Name a file, or a new job folder with a slash at its end.")
        if is_folder(path) and not existing.is_folder:
            raise LogkinError(f"{existing.path} is a file. Name a new folder.")
        if existing.is_folder and not overwrite:
            raise LogkinError(f"{path} already exists. Name a new folder, or pass --overwrite to replace it.")
        files = walk(disk_of(existing.path), existing, hidden=True) if existing.is_folder else [existing]
        protected = {_identity(one) for one in inputs}
        for file in files:
            if file.size is not None and file.identity in protected:
                raise LogkinError(f"{file.path} is an input, and would be replaced. Write somewhere else.")
            if existing.is_folder and not re.fullmatch(JOB_FILE, base_name(file.path)):
                raise LogkinError(f"{path} holds {file.path}, which is no job output. Name another folder.")


def _identity(path: str) -> object:
    if path == "-":
        with suppress(OSError, ValueError, AttributeError):
            status = os.fstat(sys.stdin.fileno())
            return status.st_dev, status.st_ino
        return None
    return (entry := disk_of(path).entry(path)) and entry.identity


@contextmanager
def writing(path: str) -> Iterator[None]:
    """Turn a failure to write into an error that names the target."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise LogkinError(f"cannot write {path}: {error.strerror or error}.") from error


@contextmanager
def alert_outlasting_reader(*, has_found: bool) -> Iterator[None]:
    """An alert that has found something stands, even if its reader closes the pipe."""
    try:
        yield
    except BrokenPipeError:
        if not has_found:
            raise


@contextmanager
def _draft(path: str) -> Iterator[tuple[str, str]]:
    """The real target, and a hidden name beside it that is removed at the end, whatever happens."""
    target = path.rstrip("/") if is_url(path) else os.path.realpath(os.path.expanduser(path))
    parent = target.removesuffix(base_name(target))
    draft = f"{parent}.logkin-{secrets.token_hex(6)}.tmp"
    with writing(path):
        with _changing:
            disk_of(target).make_folder(parent)
            _drafts.add(draft)
        try:
            yield target, draft
        finally:
            _remove(draft)
            _drafts.discard(draft)


def _remove(draft: str) -> None:
    with suppress(OSError):
        disk_of(draft).remove(draft)


def abandon_drafts() -> None:
    """Remove unfinished output files and allow no more, before a process exits while another thread works."""
    _changing.acquire()
    for draft in list(_drafts):
        _remove(draft)


@contextmanager
def new_file(path: str) -> Iterator[BinaryIO]:
    """A file that takes its name only once it is complete. `-` is standard output."""
    if path == STDOUT:
        with writing("standard output"):
            if sys.stdout.isatty():
                progress(0, 0)  # a progress bar makes way
            sys.stdout.flush()
            yield sys.stdout.buffer
            sys.stdout.buffer.flush()
    elif not is_url(path) and os.path.exists(path) and (not os.path.isfile(path) or path.startswith("/dev/std")):
        with writing(path), open(path, "ab") as device:
            yield device
    else:
        with _draft(path) as (target, draft):
            with _changing:
                file = disk_of(target).create(draft)
            with file:
                yield file
            with _changing:
                disk_of(target).move(draft, target)


@contextmanager
def new_folder(path: str, *, overwrite: bool) -> Iterator[str]:
    """A hidden folder to fill, which then takes the place of `path`."""
    with _draft(path) as (target, draft):
        disk = disk_of(target)
        with _changing:
            disk.make_folder(draft)
        yield draft
        check_target(path, overwrite=overwrite)
        with _changing, _draft(path) as (_, old):
            if disk.entry(target):
                disk.move(target, old)
            try:
                disk.move(draft, target)
            except BaseException:
                if disk.entry(old):
                    disk.move(old, target)
                raise
