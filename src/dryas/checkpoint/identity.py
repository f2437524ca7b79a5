"""Opens a checkpoint, if it is of this computation."""

import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from dryas.checkpoint import computations, sweeps
from dryas.checkpoint.calls import Call, calls_of
from dryas.checkpoint.computations import Computation, Request, Traits, first_change, short_digest
from dryas.checkpoint.folder import FORMER_KIND, Checkpoint, by_name, read_identity, write_identity
from dryas.checkpoint.inputs import Watched, require_current_caches
from dryas.checkpoint.parts import Saving
from dryas.checkpoint.version_1.digests import former_traits
from dryas.errors import InputError, StoreError, warn
from dryas.formats.files import Path
from dryas.plan.nodes import Node, Scan
from dryas.store.folders import Folder, folder_at

_INPUTS = "the input", "the initial state", "its use"


def loop_checkpoint(
    path: Path, initial: Any, step: Any, until: Any, key: Any
) -> tuple[Checkpoint, Callable[[], None]]:
    """With a check to make after each round."""
    parts = {"the initial state": initial, "the step": step, "until": until}
    digest = partial(computations.of_loop, initial, step, until)
    request = Request("loop", parts, key, computations.loop_sizes(initial), digest)
    checkpoint, _, computation = _open(folder_at(path), request)
    if key is not None:
        computation.findings.generators.clear()
    return checkpoint, computations.draws_check(computation.findings)


def saving_of(node: Node, path: Path, key: Any) -> Saving:
    """For a cache, which may run long after this."""
    folder, calls, sweep = folder_at(path), calls_of(node), sweeps.sweep_of(node)
    if key is None:
        require_current_caches(node)
    digest, sizes = partial(computations.of_cache, calls, {}), computations.cache_sizes(calls)
    check_sizes = partial(sweeps.check_lengths, calls)
    request = Request("cache", {"query": node}, key, sizes, digest, check_sizes)
    first, identity, computation = _open(folder, request)
    own, findings, input_now = first, computation.findings, computation.input
    if identity.get("input") and input_now is None:  # the user vouches only for the rest
        input_now = computations.input_digest(calls, findings)
        own = first = replace(first, classes=by_name(findings.classes))
    if input_now != identity.get("input"):
        own = sweeps.for_input(first, str(input_now))
        if sweep is None or not sweeps.has_grown(sweep, first, own):
            raise _refusal(folder, "the input")
    traits = computation.with_input if computation.input else None
    confirm = partial(_confirm, first, calls, traits, findings.origins)
    if sweep and input_now is not None and (work := sweeps.pointwise(sweep, first, own)):
        return Saving(own, confirm, (sweep.head, work))
    return Saving(own, confirm)


def _confirm(
    checkpoint: Checkpoint, calls: list[Call], traits: Traits | None, origins: dict[Scan, Watched]
) -> None:
    """Or else new results would be saved under an old identity, or old ones taken for new."""
    folder = checkpoint.folder
    changed = "an input" if any(map(Watched.has_changed, origins.values())) else None
    if traits and not changed:
        changed = first_change(traits, computations.of_cache(calls, dict(origins)).with_input)
    if changed:
        raise InputError(
            f"{changed} changed after the query was built, with its checkpoint in {folder}; "
            "build it again just before it runs"
        )
    if (saved := read_identity(folder)) is None:
        raise InputError(f"{folder} was emptied after its query was built; build it again")
    if _key_of(saved) != checkpoint.key:
        raise InputError(f"{folder} is now the checkpoint of another query; use another folder")


def _open(folder: Folder, request: Request) -> tuple[Checkpoint, dict[str, Any], Computation]:
    """All but a cache's input is compared."""
    saved = read_identity(folder)
    if saved is not None and saved["format"] == f"dryas {FORMER_KIND}":
        saved, computation = _migrated(folder, saved, request)
    elif saved is not None and request.vouches_for(_key_of(saved)):
        computation = request.unchecked()
        if not saved["use"].startswith(request.use):
            raise _refusal(folder, "its use")
    else:
        computation = request.computation()
        if saved is None:
            write_identity(folder, saved := computation.identity())
        _compare(folder, saved, computation)
    if saved.get("input") is None and saved.get("sizes", request.sizes) != request.sizes:
        raise _refusal(folder, "the size of the input")
    former = saved.get("former") and tuple(saved["former"])
    classes = by_name(computation.findings.classes)
    return Checkpoint(folder, classes, _key_of(saved), former), saved, computation


def _key_of(saved: dict[str, Any]) -> str:
    return str(saved.get("key") or short_digest(saved["traits"]))


def _compare(folder: Folder, saved: dict[str, Any], computation: Computation) -> None:
    if saved["use"] != computation.use:
        raise _refusal(folder, "its use")
    old, new = saved["traits"], computation.traits
    if changed := first_change(old, new):
        inputs = ([each for each in traits if each[0] in _INPUTS] for traits in (old, new))
        may_vouch = not (first_change(*inputs) or computation.use.endswith("by key"))
        raise _refusal(folder, changed, saved["key"] if may_vouch else None)


def _migrated(
    folder: Folder, saved: dict[str, Any], request: Request
) -> tuple[dict[str, Any], Computation]:
    """Version 1's digests are compared once, and are then replaced by those that miss less."""
    old = {name: digest for name, (digest, _) in saved["traits"].items()}
    saved = {"key": _key_of(saved), "former": list(old.values()), **saved}
    is_vouched = request.vouches_for(saved["key"])
    key = None if is_vouched else request.key
    new, classes = former_traits(request.use, request.parts, key)
    if saved["traits"].get("the code", [None])[-1] != "Python {}.{}".format(*sys.version_info):
        new.pop("the code", None)  # bytecode differs between versions of Python
    changed = [name for name in new if old.get(name, new[name]) != new[name]]
    of_input = [name for name in changed if name in _INPUTS]
    if of_input or (changed and not is_vouched):
        may_vouch = not of_input and key is None
        raise _refusal(folder, (of_input or changed)[0], saved["key"] if may_vouch else None)
    if key is not None:
        request.check_sizes(Checkpoint(folder, by_name(classes), saved["key"], ()))
    computation = request.unchecked()
    if not is_vouched:
        if key is None:
            warn(
                f"{folder} is from another Python or dryas, whose digests miss some changes, such "
                "as one library's function for another's of the same name; it is taken to be "
                "this computation's"
            )
        with suppress(InputError, StoreError):  # it stays as it is, with its weaker check
            exact = request.computation()
            identity = exact.identity() | {name: saved[name] for name in ("key", "former")}
            write_identity(folder, identity)
            saved, computation = identity, exact
    computation.findings.classes += classes
    return saved, computation


def _refusal(folder: Folder, changed: str, key: str | None = None) -> InputError:
    vouch = f"; or, if that cannot alter any saved result, give checkpoint_key={key!r}"
    return InputError(
        f"the checkpoint in {folder} is of other input or settings: {changed} has changed; to "
        f"start afresh use another folder{vouch if key else ''}"
    )
