"""Tar and zip archives, read as folders."""

import io
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, BinaryIO, NamedTuple, cast

from logkin.base.errors import LogkinError
from logkin.files.blocks import reading
from logkin.files.contents import TAR_BLOCK, Contents, told_apart
from logkin.files.entries import is_hidden
from logkin.files.sources import Member, Source, rotation_order

if TYPE_CHECKING:
    from tarfile import TarInfo
    from zipfile import ZipInfo

DEEPEST = 4  # archives within each other
OFFICE_DOCUMENT = "[Content_Types].xml"  # every .xlsx and .docx is a zip archive with this member
ENCRYPTED = 1  # a zip member's flag


class Files(NamedTuple):
    texts: list[Source]
    parquets: list[Source]


@dataclass(frozen=True, eq=False)
class _InTar:
    contents: Contents
    info: "TarInfo"
    can_seek = True

    @property
    def archive(self) -> Source:
        return self.contents.source

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        import tarfile

        with self.contents.open() as file, tarfile.open(fileobj=file, mode="r:") as tar:
            yield cast(BinaryIO, tar.extractfile(self.info))


@dataclass(frozen=True, eq=False)
class _InZip:
    contents: Contents
    info: "ZipInfo"
    can_seek = False

    @property
    def archive(self) -> Source:
        return self.contents.source

    def open(self) -> BinaryIO:
        return cast(BinaryIO, self.contents.zip.open(self.info))


Listing = dict[str, tuple[int, Member]]  # by name, with sizes. Of two with one name the later counts, as in unpacking


def unpack(sources: Iterable[Source], stack: ExitStack, depth: int = 0) -> Files:
    """The sources with each archive's members in its place. They can be read until the stack closes."""
    files = Files([], [])
    for unseen in sources:
        source, kind = told_apart(unseen, stack)
        if kind in ("text", "parquet"):
            (files.texts if kind == "text" else files.parquets).append(source)
            continue
        if depth == DEEPEST:
            raise LogkinError(f"{source.name} lies within {DEEPEST} other archives. Unpack it.")
        contents = Contents(source, stack)
        with reading(source):
            listing = _tar_listing(contents) if kind == "tar" else _zip_listing(contents)
        if OFFICE_DOCUMENT in listing and not source.is_read_once:
            files.texts.append(source)
            continue
        if not listing and source.named:
            raise LogkinError(f"{source.name} holds no files. Check the archive.")
        inner = unpack(_members(source, listing), stack, depth + 1)
        files.texts.extend(inner.texts)
        files.parquets.extend(inner.parquets)
    return files


def _members(archive: Source, listing: Listing) -> Iterator[Source]:
    for name in sorted(listing, key=rotation_order):
        size, member = listing[name]
        yield Source(f"{archive.name}/{name}", size, named=False, location=archive.location, member=member)


def _visible_name(name: str) -> str | None:
    """A member's name without a leading `./` or `/`. None if it or a folder above is hidden, as `__MACOSX` is."""
    parts = [part for part in name.split("/") if part not in ("", ".", "..")]
    return None if any(map(is_hidden, parts)) else "/".join(parts)


def _tar_listing(contents: Contents) -> Listing:
    """Links are left out: what they point to is there under its own name, or not at all."""
    import tarfile

    listing: Listing = {}
    with contents.open() as file:
        while True:  # `cat` joins archives
            with tarfile.open(fileobj=file, mode="r:") as tar:
                for info in tar:
                    if info.isreg() and (name := _visible_name(info.name)):
                        listing[name] = info.size, _InTar(contents, info)
                file.seek(tar.offset)
            # tarfile takes a damaged or missing header for the end.
            if file.read(TAR_BLOCK) != bytes(TAR_BLOCK):
                raise EOFError("the archive stops before its end mark")
            if not _skip_padding(file):
                return listing


def _skip_padding(file: BinaryIO) -> bool:
    """Whether anything follows."""
    while block := file.read(TAR_BLOCK):
        if any(block):
            file.seek(-len(block), io.SEEK_CUR)
            return True
    return False


def _zip_listing(contents: Contents) -> Listing:
    listing: Listing = {}
    for info in contents.zip.infolist():
        if info.is_dir() or not (name := _visible_name(info.filename)):
            continue
        if info.flag_bits & ENCRYPTED:
            raise LogkinError(f"{contents.source.name} is encrypted. Unpack it with its password.")
        try:
            contents.zip.open(info).close()
        except RuntimeError as error:  # such as Deflate64, which Windows takes for large files
            raise LogkinError(f"cannot read {contents.source.name}/{name}: {error}. Unpack the archive.") from error
        listing[name] = info.file_size, _InZip(contents, info)
    return listing
