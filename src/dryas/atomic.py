"""Outputs that appear whole or not at all."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from dryas.errors import InputError


def check_writable(path: Path) -> None:
    """Refuse an output path now, rather than after the work is done."""
    folder = path.resolve().parent
    if path.is_dir():
        raise InputError(f"{path} is a folder; give the output a file name")
    if not folder.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {path.parent}; create it first")
    if not os.access(folder, os.W_OK):
        raise InputError(f"cannot write {path}: its folder is read-only; choose another")


@contextmanager
def replacing(paths: Sequence[Path]) -> Iterator[list[Path]]:
    """Yield a draft path for each of `paths`; all take their places once the block succeeds."""
    targets = [path.resolve() for path in paths]  # write through a link, not over it
    drafts = [
        target.with_name(f".{os.urandom(6).hex()}{path.suffix}")
        for path, target in zip(paths, targets, strict=True)
    ]
    try:
        yield drafts
        for draft in drafts:
            with draft.open("rb") as written:
                os.fsync(written.fileno())
        for draft, target in zip(drafts, targets, strict=True):
            draft.replace(target)
    finally:
        for draft in drafts:
            draft.unlink(missing_ok=True)
