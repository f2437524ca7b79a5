"""Small JSON files that carry their format, its version, and a checksum of themselves."""

import json
from collections.abc import Sequence
from hashlib import sha256
from typing import Any, NamedTuple

from dryas.errors import InputError
from dryas.store.folders import Folder

VERSION = 1


class Found(NamedTuple):
    content: dict[str, Any] | None  # of a good copy
    missing: list[Folder]
    damaged: list[Folder]


def encode(kind: str, content: dict[str, Any]) -> bytes:
    document = {"format": f"dryas {kind}", "version": VERSION, **content}
    return json.dumps({**document, "sha256": _checksum(document)}).encode() + b"\n"


def read(folders: Sequence[Folder], name: str, kind: str) -> Found:
    good, missing, damaged, newer = [], [], [], []
    for folder in folders:
        try:
            document = json.loads(folder.read(name))
            is_whole = document.pop("sha256", None) == _checksum(document)
            if document["version"] > VERSION:
                newer.append((is_whole, str(folder / name), document["version"]))
            elif is_whole and document["format"] == f"dryas {kind}":
                good.append((folder, document))
                continue
        except FileNotFoundError:
            missing.append(folder)
            continue
        except InputError:
            raise
        except (OSError, ValueError, LookupError, TypeError, AttributeError):
            pass
        damaged.append(folder)
    if newer and (max(newer)[0] or not good):  # beside a good copy, it may be a flipped bit
        _, path, version = max(newer)
        raise InputError(
            f"{path} has format version {version}, and this dryas reads up to {VERSION}; "
            "upgrade dryas"
        )
    # Writers that had no root in common may have made different ones. Then the later counts.
    latest = max((document for _, document in good), key=lambda d: d.get("time", 0), default=None)
    damaged += [folder for folder, document in good if document != latest]
    return Found(latest, missing, damaged)


def _checksum(document: dict[str, Any]) -> str:
    return sha256(json.dumps(document, sort_keys=True).encode()).hexdigest()
