"""A folder of saved values, which belongs to one computation."""

import io
import pickle
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from hashlib import sha256
from typing import Any, NamedTuple

import cloudpickle

from dryas.errors import CaptureError, InputError, StoreError, warn
from dryas.formats.files import Path
from dryas.store import documents
from dryas.store.folders import Folder, folder_at, reason

IDENTITY = "identity.json"
_OURS = re.compile(r"round-\d{8}|start-\d+|part-\d{5}|layout\.json|\..*")
_HEAD = re.compile(rb"dryas checkpoint (\d+) ([0-9a-f]{64})\n")


class Trait(NamedTuple):
    """Something about a computation that must not have changed."""

    digest: str
    under: str = ""  # digests can be compared only if this is equal, such as Python's version


@dataclass(frozen=True)
class Checkpoint:
    folder: Folder
    # The program's own, by name. A pickled copy of one would be another class.
    classes: Mapping[str, type]
    digests: tuple[str, ...]  # of its traits

    def __truediv__(self, name: str) -> "Checkpoint":
        return replace(self, folder=self.folder / name)

    def save(self, name: str, value: Any, apart: Callable[[Any], Any] = lambda _: None) -> None:
        """What `apart(object)` returns, unless that is None, is saved in the object's place."""
        stream = io.BytesIO()
        try:
            _Pickler(stream, self.classes, apart).dump(value)
        except (pickle.PicklingError, TypeError) as error:
            raise CaptureError(f"a checkpoint takes only what can be pickled ({error})") from None
        checksum = sha256(body := stream.getbuffer()).hexdigest()
        self.folder.write(
            name, [f"dryas checkpoint {documents.VERSION} {checksum}\n".encode(), body]
        )

    def load(self, name: str, restore: Callable[[Any], Any] = lambda stand_in: stand_in) -> Any:
        """Raises `OSError` if the file is missing or damaged."""
        return _Unpickler(self.checked(name), self.classes, restore).load()

    def checked(self, name: str) -> io.BytesIO:
        content = self.folder.read(name)
        head = _HEAD.match(content)
        if head and int(head[1]) > documents.VERSION:
            raise documents.too_new(str(self.folder / name), int(head[1]))
        if not head or sha256(memoryview(content)[head.end() :]).hexdigest() != head[2].decode():
            raise OSError(f"{self.folder / name} is damaged")
        (stream := io.BytesIO(content)).seek(head.end())
        return stream


def open_checkpoint(path: Path, traits: dict[str, Trait], classes: Iterable[type]) -> Checkpoint:
    """Make the folder, or check that it is this computation's."""
    folder, by_name = folder_at(path), {_class_name(each): each for each in classes}
    checkpoint = Checkpoint(folder, by_name, tuple(each.digest for each in traits.values()))
    try:
        names = folder.listing()
        if IDENTITY in names:
            _compare(folder, traits)
            return checkpoint
        if foreign := [name for name in names if not _OURS.fullmatch(name)]:
            raise InputError(f"{folder} holds {foreign[0]}; give a checkpoint a folder of its own")
        if any(not name.startswith(".") for name in names):
            warn(f"{folder} has no {IDENTITY}, so it is taken to be this computation's")
        folder.write(IDENTITY, [documents.encode("checkpoint", {"traits": traits})])
    except (NotADirectoryError, FileExistsError):
        raise InputError(f"{folder} is not a folder; give a checkpoint one of its own") from None
    except OSError as error:
        raise StoreError(f"cannot keep a checkpoint in {folder} ({reason(error)})") from None
    return checkpoint


def _compare(folder: Folder, traits: dict[str, Trait]) -> None:
    remedy = f"to start afresh use another folder, or to go on regardless delete its {IDENTITY}"
    if (content := documents.read([folder], IDENTITY, "checkpoint").content) is None:
        raise StoreError(f"{folder / IDENTITY} is damaged; {remedy}")
    saved = {name: Trait(*each) for name, each in content["traits"].items()}
    shared = [name for name in traits if name in saved]
    for name in shared:
        if saved[name].under == traits[name].under and saved[name] != traits[name]:
            raise InputError(
                f"the checkpoint in {folder} is of other input or settings: {name} has changed; "
                f"{remedy}"
            )
    if unchecked := [name for name in shared if saved[name].under != traits[name].under]:
        warn(f"{folder} is from another Python or dryas, so {unchecked[0]} is taken to be the same")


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
