"""What the catalog says of a dataset. It holds no paths: a copy may lie on any root."""

import re
import time
import unicodedata
from dataclasses import asdict, dataclass, fields
from typing import Any, Literal, NamedTuple

from dryas.errors import InputError

_NAME = re.compile(r"\w([\w .-]*\w)?")
_LONGEST_NAME = 200  # bytes
UPLOAD = re.compile(r"\d+-[0-9a-f]{16}")  # when it began, and a random tag


class Part(NamedTuple):
    encoding: Literal["parquet", "pickle", "file", "empty"]
    records: int = 0
    nbytes: int = 0
    sha256: str = ""
    name: str = ""  # of a whole file

    def file(self, index: int) -> str:
        """A task that runs twice cannot change the content under a name."""
        return f"part-{index:05}-{self.sha256[:12]}.{self.encoding}"


@dataclass(frozen=True)
class Manifest:
    upload: str  # the folder of its parts
    replicas: int
    parts: list[Part]
    sealed: float  # seconds since the epoch
    expires: float | None = None
    form: Any = None  # of the records; None if they have no one form
    arrow_type: str | None = None  # of a record: a schema of one field, in base64
    partitioning: dict[str, Any] | None = None

    @property
    def files(self) -> dict[str, Part]:
        return {p.file(i): p for i, p in enumerate(self.parts) if p.encoding != "empty"}

    @property
    def has_expired(self) -> bool:
        return self.expires is not None and self.expires <= time.time()

    def as_json(self) -> dict[str, Any]:
        return {**asdict(self), "parts": [part._asdict() for part in self.parts]}

    @staticmethod
    def of_json(content: dict[str, Any], where: str) -> "Manifest":
        known = {each.name: content[each.name] for each in fields(Manifest)}
        manifest = Manifest(**{**known, "parts": [Part(**part) for part in content["parts"]]})
        if not UPLOAD.fullmatch(manifest.upload) or any("/" in file for file in manifest.files):
            raise InputError(f"{where} names files outside its dataset; remove that entry")
        return manifest


def is_name(name: object) -> bool:
    return (
        isinstance(name, str)
        and _NAME.fullmatch(name) is not None
        and len(name.encode()) <= _LONGEST_NAME
    )


def checked_name(name: str) -> str:
    composed = unicodedata.normalize("NFC", name) if isinstance(name, str) else name
    if not is_name(composed):
        raise InputError(
            f"{name!r} cannot name a dataset; use up to {_LONGEST_NAME} letters, digits and _, "
            "with any spaces, dots or - between them"
        )
    return composed
