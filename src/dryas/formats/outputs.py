"""Where a query's output goes: one file, or a folder with a file for each partition."""

import gzip
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dryas.atomic import check_writable, replacing, replacing_folder
from dryas.errors import InputError
from dryas.formats.files import is_gzipped, is_url, local_name, remote
from dryas.formats.writers import Writer

_PART = re.compile(r"part-\d{5}\.\w+")


def is_folder(path: str | os.PathLike[str]) -> bool:
    return os.fspath(path).endswith("/") or not Path(path).suffix


def write_output(path: str | os.PathLike[str], writer: Writer, pieces: Iterator[Any]) -> None:
    """The path is checked before the first piece is asked for."""
    name, folder = local_name(path), is_folder(path)
    if is_gzipped(name) and not writer.encodes_in_python:
        raise InputError(f"{name}: a {writer.suffix} file is not written gzipped; drop the .gz")
    with (_remote_draft if is_url(name) else _local_draft)(name, folder) as draft:
        if folder:
            for index, piece in enumerate(writer.agreed(pieces)):
                with (draft / f"part-{index:05}{writer.suffix}").open("wb") as file:
                    writer.write([piece], file)
            return
        with draft.open("wb") as file:
            if is_gzipped(name):  # with no name or time in it, equal outputs have equal bytes
                with gzip.GzipFile("", "wb", 6, file, mtime=0) as zipped:
                    writer.write(writer.agreed(pieces), zipped)  # type: ignore[arg-type]
            else:
                writer.write(writer.agreed(pieces), file)


@contextmanager
def _local_draft(name: str, folder: bool) -> Iterator[Path]:
    path = Path(name)
    if not folder:
        check_writable([path])
        with replacing([path]) as (draft,):
            yield draft
        return
    check_writable([path.resolve().with_name(f".{path.name}")])
    if path.exists():
        _require_only_parts(name, os.listdir(path) if path.is_dir() else [path.name])
    with replacing_folder(path) as draft:
        yield draft


@contextmanager
def _remote_draft(url: str, folder: bool) -> Iterator[Path]:
    """It is written here, sent under another name, and then moved into place."""
    with remote(url) as (system, path):
        exists = system.exists(path)
        if exists and folder:
            _require_only_parts(url, [os.path.basename(each) for each in system.find(path)])
        elif exists and system.isdir(path):
            raise InputError(f"{url} is a folder; give the output a file name")
    with tempfile.TemporaryDirectory() as scratch:
        draft = Path(scratch, "draft")
        if folder:
            draft.mkdir()
        yield draft
        sent = f"{os.path.dirname(path)}/.{os.urandom(6).hex()}"
        with remote(url):
            try:
                system.put(str(draft), sent, recursive=folder)
                if exists and folder:
                    system.rm(path, recursive=True)
                system.mv(sent, path, recursive=folder)
            finally:
                if system.exists(sent):
                    system.rm(sent, recursive=folder)


def _require_only_parts(name: str, contents: list[str]) -> None:
    if others := [each for each in contents if not _PART.fullmatch(each) and each != ".DS_Store"]:
        raise InputError(
            f"{name} would become a folder of parts, and {others[0]} would be lost; choose another "
            "name, or add a suffix to write one file"
        )
