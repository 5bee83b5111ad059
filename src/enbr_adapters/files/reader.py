"""Files, folders, archives and standard input, as a stream of objects."""

import os
import re
import tarfile
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO

from enbr_adapters.files.documents import documents_in
from enbr_adapters.files.model import Document, Skipped, refuse
from enbr_adapters.files.streams import open_input, source_name
from enbr_core.errors import InputError
from enbr_core.model.annotations import LAST_APPLIED
from enbr_core.model.manifest import dig

_TEXT = (".yaml", ".yml", ".json")
_READ = (*_TEXT, ".tar", ".tgz", *(f"{suffix}.gz" for suffix in (*_TEXT, ".tar")))
#: Files that cannot be searched for objects.
_OPAQUE = (".gz", ".tar", ".tgz", ".zip", ".xz", ".bz2", ".zst", ".7z", ".gpg", ".age", ".enc")
#: How `up migration export` describes itself and each kind.
_UP_NOTES = re.compile(r"(^|[/!])(export|metadata)\.yaml$")
_SAMPLE = 64 * 1024


def read_documents(
    paths: Iterable[str | os.PathLike[str]], skipped: Skipped | None = None
) -> Iterator[Document]:
    """Yield every copy of every object in these files, folders, archives and `-`.

    Lists are flattened, and Secrets come without their values. A file that is reached twice is
    read once. `skipped` is told of each thing that was passed over and might have held objects.
    Without it, such a thing is an error.

    Raises `InputError` with the file and line, possibly after yielding earlier objects: read to
    the end before changing anything.
    """
    skipped = skipped or refuse
    for path in _files([os.fspath(each) for each in paths], skipped):
        with open_input(path) as stream:
            source, start = source_name(path), stream.peek()
            if not start:
                skipped(f"{source} is empty, so the command that wrote it may have failed.")
            read = _members if start[257:263] in (b"ustar\0", b"ustar ") else documents_in
            for document in read(stream, source, skipped):
                if "kind" in document.body or not _UP_NOTES.search(document.source):
                    yield _without_secret_values(document)


def _files(paths: list[str], skipped: Skipped) -> Iterator[str]:
    if "" in paths:
        raise InputError("A path is empty. Name a file, a folder, or - for standard input.")
    named = {os.path.realpath(path) for path in paths}
    seen: set[str] = set()
    for given in paths:
        is_folder = given != "-" and os.path.isdir(given)  # noqa: PTH112 (it never raises)
        for path in _folder(given, named, skipped) if is_folder else [given]:
            if (real := os.path.realpath(path)) not in seen:
                seen.add(real)
                yield path


def _folder(folder: str, named: set[str], skipped: Skipped) -> list[str]:
    wanted, others = [], []
    try:
        for path in _walk(Path(folder), set()):
            hidden = any(part.startswith(".") for part in path.relative_to(folder).parts)
            if not hidden and path.name.lower().endswith(_READ):
                wanted.append(str(path))
            elif path.is_file() and os.path.realpath(path) not in named:
                with path.open("rb") as file:
                    others += [path] if _may_hold_objects(path.name, file) else []
    except OSError as error:
        raise InputError(
            f"Cannot read {error.filename}: {error.strerror}. Check the path."
        ) from error
    if not wanted:
        raise InputError(
            f"The folder {folder} holds no .yaml, .yml or .json file, and no archive. "
            "Check the path, or name the files."
        )
    for path in others:
        skipped(
            f"{path} was not read because of its name, and it may hold objects. Name it on the "
            "command line (unpacked, if it is not gzip or tar), or move it out of the folder."
        )
    return wanted


def _walk(folder: Path, seen: set[Path]) -> Iterator[Path]:
    """Walk in name order, past loops of links, Git's files and a mounted ConfigMap's `..data`."""
    seen.add(folder.resolve())
    for path in sorted(folder.iterdir()):
        if not path.is_dir():
            yield path
        elif path.name != ".git" and path.name[:2] != ".." and path.resolve() not in seen:
            yield from _walk(path, seen)


def _members(stream: IO[bytes], source: str, skipped: Skipped) -> Iterator[Document]:
    """Read a tar archive as it streams by. No name in it is ever used as a path."""
    try:
        with tarfile.open(fileobj=stream, mode="r|", errors="replace") as archive:
            while member := archive.next():
                archive.members.clear()  # type: ignore[attr-defined]
                if not member.isdir():
                    file = archive.extractfile(member) if member.isfile() else None
                    yield from _member(file, member.name, f"{source}!{member.name}", skipped)
            # tarfile takes a cut or a damaged header for the end. The true end is all zeros.
            rest = iter(partial(archive.fileobj.read, _SAMPLE), b"")
            if {bool(block.strip(b"\0")) for block in rest} != {False}:
                raise tarfile.ReadError
    except (tarfile.TarError, ValueError, RecursionError) as error:
        raise InputError(
            f"{source} is a tar archive that is damaged or cut short. Copy it again."
        ) from error


def _member(file: IO[bytes] | None, name: str, source: str, skipped: Skipped) -> Iterator[Document]:
    # The tar of macOS adds a binary `._NAME` beside each file.
    if PurePosixPath(name).name.startswith("._"):
        return
    if file and name.lower().endswith(_TEXT):
        yield from documents_in(file, source, skipped)
    elif _may_hold_objects(name, file) if file else name.lower().endswith(_READ):
        skipped(
            f"{source} was not read, and it may hold objects. In an archive, enbr reads only plain "
            ".yaml, .yml and .json files. Unpack the archive, and name this file too."
        )


def _may_hold_objects(name: str, file: IO[bytes]) -> bool:
    if name.lower().endswith(_OPAQUE):
        return True
    sample = file.read(_SAMPLE).replace(b"\0", b"")
    is_other = name.lower().endswith(".md") or b'"enbr-export"' in sample[:200]
    return b"apiVersion" in sample and not is_other


def _without_secret_values(document: Document) -> Document:
    body = document.body
    if (body.get("apiVersion"), body.get("kind")) == ("v1", "Secret"):
        body.pop("data", None)
        body.pop("stringData", None)
        if isinstance(annotations := dig(body, "metadata", "annotations"), dict):
            annotations.pop(LAST_APPLIED, None)
    return document
