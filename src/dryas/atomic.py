"""Outputs that appear whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from dryas.errors import InputError


def check_writable(paths: Sequence[Path], inputs: Sequence[str] = ()) -> None:
    """Refuse output paths now, rather than after the work is done."""
    taken = {Path(each).resolve(): "an input" for each in inputs}
    for path in paths:
        folder = path.resolve().parent
        if path.is_dir():
            raise InputError(f"{path} is a folder; give the output a file name")
        if not folder.is_dir():
            raise InputError(
                f"cannot write {path}: there is no folder {path.parent}; create it first"
            )
        if not os.access(folder, os.W_OK):
            raise InputError(f"cannot write {path}: its folder is read-only; choose another")
        if path.resolve() in taken:
            raise InputError(f"{path} is also {taken[path.resolve()]}; choose another name")
        taken[path.resolve()] = "another output"


def check_space(folder: Path | None, nbytes: int, remedy: str) -> None:
    """Of the scratch folder, if none is given."""
    place = folder or tempfile.gettempdir()
    if nbytes > (free := shutil.disk_usage(place).free):
        raise InputError(
            f"this needs {nbytes / 1e9:,.3g} GB of disk in {place}, which has {free / 1e9:,.3g} GB "
            f"free; {remedy}"
        )


@contextmanager
def replacing(paths: Sequence[Path], tag: str = "") -> Iterator[list[Path]]:
    """Yield a draft path for each of `paths`; all take their places once the block succeeds.

    A writer that holds a lock may give a `tag`, so that its drafts replace those of a killed run.
    """
    targets = [path.resolve() for path in paths]  # write through a link, not over it
    tag = tag or os.urandom(6).hex()
    drafts = [target.with_name(f".{tag}.{i}{paths[i].suffix}") for i, target in enumerate(targets)]
    try:
        yield drafts
        _sync(drafts)
        for draft, target in zip(drafts, targets, strict=True):
            draft.replace(target)
    finally:
        for draft in drafts:
            draft.unlink(missing_ok=True)


@contextmanager
def replacing_folder(path: Path) -> Iterator[Path]:
    """Yield an empty folder, which takes the place of `path` once the block succeeds."""
    target, tag = path.resolve(), os.urandom(6).hex()
    draft, former = target.with_name(f".{tag}.new"), target.with_name(f".{tag}.old")
    try:
        draft.mkdir()
        yield draft
        _sync(list(draft.iterdir()))
        if target.exists():
            target.rename(former)
        draft.rename(target)
    finally:
        if former.exists() and not target.exists():
            former.rename(target)
        for leftover in (draft, former):
            shutil.rmtree(leftover, ignore_errors=True)


def _sync(files: Sequence[Path]) -> None:
    for file in files:
        with file.open("rb") as written:
            os.fsync(written.fileno())
