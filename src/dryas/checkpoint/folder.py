"""A folder of saved values, which belongs to one computation."""

import io
import pickle
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from hashlib import sha256
from itertools import product
from typing import Any

import cloudpickle

from dryas.errors import CaptureError, InputError, StoreError
from dryas.store import documents
from dryas.store.folders import Folder, reason

VERSION = 2
_IDENTITIES = "identity.json", "identity-copy.json"
_KIND, FORMER_KIND = "computation", "checkpoint"  # of the identity, now and in version 1
_OURS = re.compile(r"round-\d{8}|start-\d+|part-\d{5}|input-\w{32}|layout\.json|points")
_HEAD = re.compile(rb"dryas checkpoint (\d+) ([0-9a-f]{64})\n")


@dataclass(frozen=True)
class Checkpoint:
    folder: Folder
    # The program's own, by name. A pickled copy of one would be another class.
    classes: Mapping[str, type]
    key: str  # of the computation
    former_digests: tuple[str, ...] | None  # of its traits, if it began in version 1

    def __truediv__(self, name: str) -> "Checkpoint":
        return replace(self, folder=self.folder / name)

    @property
    def place(self) -> str:
        """Which computation, and which part of it, wherever the folder is."""
        return "/".join([self.key, *self.folder.inner])

    def save(self, name: str, value: Any, apart: Callable[[Any], Any] = lambda _: None) -> None:
        """What `apart(object)` returns, unless that is None, is saved in the object's place."""
        stream = io.BytesIO()
        try:
            _Pickler(stream, self.classes, apart).dump(value)
        except (pickle.PicklingError, TypeError) as error:
            raise CaptureError(f"a checkpoint takes only what can be pickled ({error})") from None
        checksum = self._checksum(name, body := stream.getbuffer())
        self.folder.write(name, [f"dryas checkpoint {VERSION} {checksum}\n".encode(), body])

    def load(self, name: str, restore: Callable[[Any], Any] = lambda stand_in: stand_in) -> Any:
        """Raises `OSError` if the file is missing or damaged, or is not this computation's."""
        return _Unpickler(self.checked(name), self.classes, restore).load()

    def checked(self, name: str) -> io.BytesIO:
        content = self.folder.read(name)
        if head := _HEAD.match(content):
            if (version := int(head[1])) > VERSION:
                raise InputError(
                    f"{self.folder / name} has format version {version}, and this dryas reads up "
                    f"to {VERSION}; upgrade dryas"
                )
            body = memoryview(content)[head.end() :]
            is_plain = version == 1 and self.former_digests is not None
            checksum = sha256(body).hexdigest() if is_plain else self._checksum(name, body)
            if checksum == head[2].decode():
                (stream := io.BytesIO(content)).seek(head.end())
                return stream
        raise OSError(f"{self.folder / name} is damaged")

    def _checksum(self, name: str, body: memoryview) -> str:
        """It covers the file's place, so that a file from anywhere else fails it."""
        checksum = sha256(f"{self.place}/{name}\n".encode())
        checksum.update(body)
        return checksum.hexdigest()


def by_name(classes: Iterable[type]) -> dict[str, type]:
    """`dataclass(slots=True)` remakes a class, whose methods still hold the discarded namesake."""
    slotted_last = sorted(classes, key=lambda each: "__slots__" in vars(each))
    return {_class_name(each): each for each in slotted_last}


def read_identity(folder: Folder) -> dict[str, Any] | None:
    """None if nothing is saved there yet."""
    with _reaching(folder):
        names = [name for name in folder.listing() if not name.startswith(".")]
        for name, kind in product(filter(names.__contains__, _IDENTITIES), (_KIND, FORMER_KIND)):
            if identity := documents.read([folder], name, kind).content:
                return identity
    if foreign := [name for name in names if not (_OURS.fullmatch(name) or name in _IDENTITIES)]:
        raise InputError(f"{folder} holds {foreign[0]}; give a checkpoint a folder of its own")
    if names:
        raise InputError(
            f"the checkpoint in {folder} has lost its identity, so its results may be of another "
            "computation; use another folder, or delete all of this one"
        )
    return None


def write_identity(folder: Folder, identity: dict[str, Any]) -> None:
    """Twice, since all the saved work is of no use without it."""
    with _reaching(folder):
        for name in _IDENTITIES:
            folder.write(name, [documents.encode(_KIND, identity)])


@contextmanager
def _reaching(folder: Folder) -> Iterator[None]:
    try:
        yield
    except (NotADirectoryError, FileExistsError):
        raise InputError(f"{folder} is not a folder; give a checkpoint one of its own") from None
    except OSError as error:
        raise StoreError(f"cannot keep a checkpoint in {folder} ({reason(error)})") from None


def _class_name(cls: type) -> str:
    return f"{cls.__module__}.{cls.__qualname__}"


def _outside(*_: Any) -> Any:
    """Only its name is saved; `_Unpickler` puts its own method in its place."""


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: Any, classes: Mapping[str, type], apart: Callable[[Any], Any]) -> None:
        super().__init__(file, protocol=5)
        self._classes, self._apart = classes, apart

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, type) and self._classes.get(_class_name(value)) is value:
            return _outside, ("class", _class_name(value))
        if (stand_in := self._apart(value)) is not None:
            return _outside, ("apart", stand_in)
        return super().reducer_override(value)


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: Any, classes: Mapping[str, type], restore: Callable[[Any], Any]):
        super().__init__(file)
        self._classes, self._restore = classes, restore

    def find_class(self, module: str, name: str) -> Any:
        is_ours = module.startswith("dryas.") and name == "_outside"
        return self._outside if is_ours else super().find_class(module, name)

    def _outside(self, kind: str, stand_in: Any) -> Any:
        if kind == "class" and stand_in not in self._classes:
            raise InputError(f"the checkpoint holds a {stand_in}, which this program does not use")
        return self._classes[stand_in] if kind == "class" else self._restore(stand_in)
