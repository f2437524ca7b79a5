"""Outputs that appear whole or not at all."""

import errno
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from dryas.errors import DryasError, InputError
from dryas.system.drafts import EARLIER, NEW, clear_abandoned, draft_in, drop_earlier

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_NEARLY_FULL = 1 << 20  # bytes
_MAKE_ROOM = "free some space, or write to another disk"


class WriteError(InputError, OSError):
    """An output could not be written. It has the `errno` of the cause."""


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
    place = folder or Path(tempfile.gettempdir())
    clear_abandoned(place)
    if nbytes > (free := shutil.disk_usage(place).free):
        raise InputError(
            f"this needs {nbytes / 1e9:,.3g} GB of disk in {place}, which has {free / 1e9:,.3g} GB "
            f"free; {remedy}"
        )


@contextmanager
def replacing(paths: Sequence[Path]) -> Iterator[list[Path]]:
    """Yield a draft path for each of `paths`; all take their places once the block succeeds."""
    targets = [path.resolve() for path in paths]  # write through a link, not over it
    names = " or ".join(map(str, targets))  # a failed write does not say which file it was
    with ExitStack() as stack:
        drafts = [
            stack.enter_context(_draft_of(target, names)) / f"output{''.join(path.suffixes[-2:])}"
            for path, target in zip(paths, targets, strict=True)
        ]
        yield drafts
        for draft, target in zip(drafts, targets, strict=True):
            with writing(target):
                _sync(draft)
        for draft, target in zip(drafts, targets, strict=True):
            with writing(target):
                draft.replace(target)


@contextmanager
def replacing_folder(path: Path) -> Iterator[Path]:
    """Yield an empty folder in a draft, which takes the place of `path` once the block succeeds.

    Whoever writes a file for it must sync that file.
    """
    with _draft_of(target := path.resolve(), str(target)) as draft:
        (draft / NEW).mkdir()
        yield draft / NEW
        with writing(target):
            while not (_fill_vacancy(draft / NEW, target) or _exchange(draft / NEW, target)):
                # From here until the next rename, a kill leaves the earlier output in the draft.
                drop_earlier(draft)  # a racing writer's output has superseded it
                (draft / EARLIER).mkdir()
                with suppress(FileNotFoundError):
                    target.rename(draft / EARLIER / target.name)


@contextmanager
def naming_full_disk(output: object, folder: Path, remedy: str) -> Iterator[None]:
    """Around the writing of files in `folder`. Other errors may be the user's own, and pass."""
    try:
        yield
    except OSError as error:
        if isinstance(error, DryasError):
            raise
        # NumPy reports a short write without its cause.
        is_short = error.errno is None and shutil.disk_usage(folder).free < _NEARLY_FULL
        if error.errno not in _NO_ROOM and not is_short:
            raise
        raise _refusal(output, error.errno or errno.ENOSPC, remedy) from None


@contextmanager
def _draft_of(target: Path, name: str) -> Iterator[Path]:
    with ExitStack() as stack:
        with writing(target):
            draft = stack.enter_context(draft_in(target.parent))
        with naming_full_disk(name, target.parent, _MAKE_ROOM):
            yield draft


@contextmanager
def writing(target: Path) -> Iterator[None]:
    """Around calls whose every failure is one to write this output."""
    try:
        yield
    except OSError as error:
        remedy = _MAKE_ROOM if error.errno in _NO_ROOM else "check its folder, and write it again"
        raise _refusal(target, error.errno or errno.EIO, remedy) from None


def _refusal(output: object, code: int, remedy: str) -> WriteError:
    error = WriteError(f"cannot write {output} ({os.strerror(code)}); {remedy}")
    error.errno = code
    return error


def _fill_vacancy(folder: Path, target: Path) -> bool:
    try:
        folder.rename(target)
    except OSError as error:
        if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):
            raise
        return False
    return True


def _exchange(folder: Path, target: Path) -> bool:
    """Swap two folders in one step, which Linux can do on a local disk but not on NFS."""
    import ctypes

    at_cwd, rename_exchange = -100, 2
    rename = getattr(ctypes.CDLL(None), "renameat2", None)
    arguments = at_cwd, bytes(folder), at_cwd, bytes(target), rename_exchange
    return rename is not None and rename(*arguments) == 0


def _sync(file: Path) -> None:
    with file.open("rb") as written:
        os.fsync(written.fileno())
