"""Tells whether a checkpoint is of this computation, by digests of all that it depends on."""

import sys
from functools import cache
from pathlib import Path
from typing import Any

from dryas.errors import PACKAGE_FOLDER, InputError
from dryas.formats.files import Path as FolderPath
from dryas.plan.digests import Walk, digest_of
from dryas.plan.keeping import Checkpointed
from dryas.plan.nodes import Node
from dryas.plan.watching import watched
from dryas.store.checkpoint import Checkpoint, Trait, open_checkpoint


def checkpoint_of(path: FolderPath, kind: str, parts: dict[str, Any], key: Any) -> Checkpoint:
    """With a `key`, that alone stands for the `parts` of the computation."""
    return _open(Walk(skims=key is not None), path, kind, parts, key)


def saving_of(node: Node, path: FolderPath, key: Any) -> Checkpointed:
    """For a cache, which may run long after this."""
    walk = Walk(skims=key is not None)
    checkpoint = _open(walk, path, "cache", {"query": node}, key)
    return Checkpointed(checkpoint, [watched(*each) for each in walk.origins])


def _open(walk: Walk, path: FolderPath, kind: str, parts: dict[str, Any], key: Any) -> Checkpoint:
    try:
        for name, part in parts.items():
            walk.note(name, part)
        traits = _traits(walk) if key is None else _traits_of_key(key)
    except RecursionError:
        raise InputError("this is nested too deeply to check; give a checkpoint_key=") from None
    use = Trait(kind if key is None else f"{kind}, by key")
    return open_checkpoint(path, {"its use": use, **traits}, walk.classes)


def _traits(walk: Walk) -> dict[str, Trait]:
    python = "Python {}.{}".format(*sys.version_info)
    return {
        **{name: Trait(digest) for name, digest in walk.of_values().items()},
        "the code": Trait(walk.of_code(), python),
        "the query": Trait(walk.of_operators(), f"{python}, dryas {_build()}"),
    }


def _traits_of_key(key: Any) -> dict[str, Trait]:
    """The items of a dict come first, so that a refusal can name one."""
    items = key.items() if isinstance(key, dict) else ()
    named = {str(name): Trait(digest_of(value)) for name, value in items}
    return {**named, "the key": Trait(digest_of(key))}


@cache
def _build() -> str:
    """Any edit to dryas may change how its operators hold their arguments."""
    return digest_of([file.read_bytes() for file in sorted(Path(PACKAGE_FOLDER).rglob("*.py"))])[
        :12
    ]
