"""Where a query's output goes: one file, or a folder with a file for each partition."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import accumulate, chain
from pathlib import Path
from typing import Any

from dryas.errors import InputError
from dryas.formats import uploads
from dryas.formats.compression import check_output_name, open_output
from dryas.formats.files import local_name
from dryas.formats.parts import PLAIN, version_of
from dryas.formats.shelves import DiskShelf, Shelf
from dryas.formats.urls import is_url
from dryas.formats.writers import Writer
from dryas.system.atomic import (
    check_writable,
    naming_full_disk,
    replacing,
    replacing_folder,
    writing,
)
from dryas.system.drafts import draft_in


def is_folder(path: str | os.PathLike[str]) -> bool:
    return os.fspath(path).endswith("/") or not Path(path).suffix


def write_file(path: str | os.PathLike[str], writer: Writer, pieces: Iterator[Any]) -> None:
    """The path is checked before the first piece is asked for."""
    name = local_name(path)
    check_output_name(name, is_text=writer.encodes_in_python)
    with _draft_file(name) as draft, open_output(draft, name, writer.suffix) as file:
        writer.write(writer.agreed(pieces), file)


def write_folder(
    path: str | os.PathLike[str], suffix: str, fill: Callable[[Shelf], list[str]], on_cluster: bool
) -> None:
    """`fill` runs the query, and gives the names of the parts that it has left on the shelf."""
    if not is_url(name := local_name(path)):
        _write_local_folder(name, suffix, fill)
        return
    from dryas.formats.remote_shelves import can_hold_a_shelf, shelf_at

    _require_only_parts(name, uploads.remote_contents(name))
    if on_cluster and can_hold_a_shelf(name):
        with shelf_at(name) as remote_shelf:
            remote_shelf.publish(fill(remote_shelf), suffix)
        return
    with _staging(name) as draft:
        shelf = DiskShelf.in_draft(draft, None)
        parts = fill(shelf)
        uploads.publish_folder(parts, str(shelf.folder), suffix, name, uploads.upload_all)


@contextmanager
def _draft_file(name: str) -> Iterator[Path]:
    if not is_url(name):
        check_writable([Path(name)])
        with replacing([Path(name)]) as (draft,):
            yield draft
    elif uploads.is_remote_folder(name):
        raise InputError(f"{name} is a folder; give the output a file name")
    else:
        with _staging(name) as folder:
            yield folder / "output"
            uploads.publish_file(folder / "output", name)


def _write_local_folder(name: str, suffix: str, fill: Callable[[Shelf], list[str]]) -> None:
    path = Path(name)
    check_writable([path.resolve().with_name(f".{path.name}")])
    with replacing_folder(path) as new:
        _require_only_parts(name, _local_contents(path))
        shelf = DiskShelf.in_draft(new.parent, output := path.resolve())
        parts = fill(shelf)
        folders = list(map(os.path.dirname, parts))
        nested = (accumulate(each.split("/"), os.path.join) for each in set(folders) if each)
        with writing(output):
            for folder in sorted(set(chain(*nested))):
                (new / folder).mkdir()  # which fails, as it must, where a disk takes `a` for `A`
            for part, own in zip(parts, PLAIN.names_in(folders, suffix), strict=True):
                os.rename(f"{shelf.folder}/{os.path.basename(part)}", f"{new}/{own}")
        _require_only_parts(name, _local_contents(path))  # a file may have been put there since


def _local_contents(path: Path) -> list[str]:
    """With what is in a folder such as `day=1` in place of that folder."""
    try:
        entries = list(os.scandir(path))
    except FileNotFoundError:
        return []
    except NotADirectoryError:
        return [str(path.absolute())]
    names: list[str] = []
    for each in entries:
        if "=" in each.name and each.is_dir(follow_symlinks=False):
            names += (f"{each.name}/{name}" for name in _local_contents(path / each.name))
        else:
            names.append(each.name)
    return names


@contextmanager
def _staging(url: str) -> Iterator[Path]:
    """Nothing is uploaded until the query has succeeded."""
    parent = Path(tempfile.gettempdir())
    remedy = f"it is first written in {parent}, so free some space there, or set TMPDIR"
    with naming_full_disk(url, parent, remedy), draft_in(parent) as folder:
        yield folder


def _require_only_parts(name: str, contents: list[str]) -> None:
    if others := [e for e in contents if not version_of(e) and os.path.basename(e) != ".DS_Store"]:
        raise InputError(
            f"{name} would become a folder of parts, and {others[0]} would be lost; choose another "
            "name, or add a suffix to write one file"
        )
