"""The digests of format version 1, which must never change.

Datasets store them for the borders of a `range_partition`, and the checkpoints of 0.1.0 for all
that they depend on. They miss some differences, so newer checkpoints use `checkpoint.canonical`.
"""

import copyreg
import dataclasses
import dis
import marshal
import sys
from collections import defaultdict
from collections.abc import Mapping, MappingView
from contextlib import suppress
from functools import partial
from hashlib import sha256
from importlib import import_module
from io import IOBase
from itertools import chain
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any

import numpy as np

from dryas.checkpoint.inputs import SavedAs
from dryas.checkpoint.version_1.operators import Former, FormerOperators, FormerPartial
from dryas.columns.arrow import pa
from dryas.columns.batches import is_arrow
from dryas.columns.kinds import Column
from dryas.columns.records import is_generated
from dryas.errors import PACKAGE_FOLDER, CaptureError, InputError, warn
from dryas.formats.table import TableReader
from dryas.plan.graph import nodes_of
from dryas.plan.nodes import Node, Scan
from dryas.reflection.closures import bound_values
from dryas.reflection.generators import is_generator
from dryas.reflection.traits import instructions, traits_of

_SCALARS = {type(None), bool, int, float, complex, str, bytes}
_INCIDENTAL = {"label", "example", "tree", "_built_in", "_token", "watch"}  # of dryas's objects
_INSTALLED = tuple(f"{prefix}/lib" for prefix in (sys.prefix, sys.base_prefix))


def digest_of(value: Any) -> str:
    walk = Walk(skims=False)
    return _joined(walk.digest(value), *sorted(chain(*walk.values.values()))).hex()


def former_traits(use: str, parts: dict[str, Any], key: Any) -> tuple[dict[str, str], list[type]]:
    """By name, as in the identity of a checkpoint; and the program's classes."""
    walk = Walk(skims=key is not None)
    try:
        for name, part in parts.items():
            walk.note(name, part)
    except RecursionError:  # which 0.1.0 could not have saved
        raise InputError("the checkpoint is of another computation; use another folder") from None
    if key is None:
        return {"its use": use, **walk.traits()}, walk.classes
    items = key.items() if isinstance(key, dict) else ()
    named = {str(name): digest_of(value) for name, value in items}
    return {"its use": f"{use}, by key", **named, "the key": digest_of(key)}, walk.classes


class Walk:
    """When it `skims`, it only finds the user's classes."""

    def __init__(self, *, skims: bool) -> None:
        self.values: dict[str, list[bytes]] = defaultdict(list)
        self.classes: list[type] = []
        self._former = FormerOperators()
        self._code: list[bytes] = []
        self._operators: list[bytes] = []
        self._seen: dict[int, tuple[Any, bytes]] = {}
        self._skims = skims

    def traits(self) -> dict[str, str]:
        """By what a message would call each."""
        pieces = {name: sorted(set(each)) for name, each in self.values.items()}
        pieces |= {"the code": self._code, "the query": self._operators}
        return {name: _joined(*each).hex() for name, each in pieces.items()}

    def note(self, name: str, value: Any) -> None:
        self.values[name].append(digest := self.digest(value))
        self._operators.append(digest)  # with its place among the others

    def digest(self, value: Any) -> bytes:
        if type(value) in _SCALARS:
            return _joined(marshal.dumps(value, 2))
        if id(value) not in self._seen:
            self._seen[id(value)] = value, b"itself"
            self._seen[id(value)] = value, self._of_object(value)
        return self._seen[id(value)][1]

    def _of(self, *values: Any) -> bytes:
        return _joined(*map(self.digest, values))

    def _of_object(self, value: Any) -> bytes:
        cls = type(value)
        if cls in (list, tuple):
            if set(map(type, value)) <= _SCALARS:
                return _joined(marshal.dumps(value, 2))
            return self._of(cls.__name__, *value)
        if cls is dict:
            return self._of("dict", list(value), list(value.values()))
        if cls in (set, frozenset):
            return _joined(b"set", *sorted(map(self.digest, value)))
        if isinstance(value, np.ndarray | np.generic | Column) or is_arrow(value):
            return b"" if self._skims else self._of_array(value)
        if isinstance(value, Node):
            return self._of_plan(value)
        if cls is Former:
            parts = (value.name, value.attributes) if value.attributes else (value.name,)
            return self._of_operator(self._of(*parts))
        if cls is FormerPartial:
            return self._of_operator(self._of(*value.parts))
        if isinstance(value, type | ModuleType | FunctionType | CodeType):
            return self._of_definition(value)
        if isinstance(value, tuple):
            names = getattr(cls, "_names", None) or getattr(cls, "_fields", ())
            return self._of(None if _is_dryas(cls) else cls, names, tuple(value))
        if cls is partial:
            digest = self._of(value.func, value.args, value.keywords)
            return self._of_operator(digest) if _is_dryas(value.func) else digest
        if _is_dryas(cls):
            own = {k: v for k, v in getattr(value, "__dict__", {}).items() if k not in _INCIDENTAL}
            return self._of_operator(self._of(cls.__name__, own))
        if isinstance(wrapped := getattr(value, "__dict__", {}).get("__wrapped__"), FunctionType):
            return self.digest(wrapped)
        if isinstance(value, MappingProxyType | MappingView):
            return self._of(dict(value) if isinstance(value, Mapping) else list(value))  # type: ignore[call-overload]
        if is_generator(value) and value is np.random.mtrand._rand:  # SciPy's objects hold it
            return b"NumPy's own generator"
        try:
            reduce = copyreg.dispatch_table.get(cls)
            recipe = reduce(value) if reduce else value.__reduce_ex__(4)
        except Exception:
            if not (self._skims or isinstance(value, IOBase) or cls.__module__ == "_thread"):
                warn(f"a checkpoint cannot tell whether a {cls.__name__} has changed")
            return self._of(f"{cls.__module__}.{cls.__qualname__}")
        if isinstance(recipe, str):
            return self._of(recipe)
        items = [list(each) for each in recipe[3:5] if each is not None]
        return self._of(cls, recipe[1:3], items)  # not the rebuilder, which libraries move

    def _of_array(self, value: Any) -> bytes:
        if isinstance(value, Column) or (not is_arrow(value) and value.dtype.hasobject):
            return self._of(list(value))
        if is_arrow(value):
            table: Any = value if hasattr(value, "columns") else pa.record_batch({"value": value})
            return _joined(str(table.schema.remove_metadata()).encode(), table.serialize())
        mask = [np.ma.getmaskarray(value)] if np.ma.isMaskedArray(value) else []
        content = np.ascontiguousarray(value).reshape(-1).view(np.uint8)
        return _joined(self._of(str(value.dtype), value.shape, *mask), content)

    def _of_operator(self, digest: bytes) -> bytes:
        self._operators.append(digest)
        return b"dryas"

    def _of_plan(self, root: Node) -> bytes:
        digests: dict[Node, bytes] = {}
        root = self._former.plan(root)
        for node in nodes_of(root):
            inputs = [digests[each] for each in node.inputs]
            if isinstance(node, Scan):
                if not self._skims:
                    self._note_input(node)
                parts = (node.formerly() if node.formerly else node).parts
                inputs = [self._of(sum(isinstance(n, Scan) for n in digests), len(parts))]
            for operator in self._former.of(node):
                inputs = [_joined(*inputs, self.digest(operator))]
            digests[node] = inputs[0]
        return self._of_operator(digests[root])

    def _note_input(self, source: Scan) -> None:
        if isinstance(source.origin, SavedAs):
            self.note("the input", source.origin.formerly)
        elif source.origin and _is_empty_csv(source):  # whose options were left out
            self.note("the input", source.origin()[:3])
        else:
            self.note("the input", source.origin() if source.origin else source.parts)

    def _of_definition(self, value: Any) -> bytes:
        if isinstance(value, CodeType):
            return self._of(value.co_code, value.co_names, value.co_consts)
        if isinstance(value, ModuleType):
            if _is_users(value.__name__) and (file := getattr(value, "__file__", None)):
                with suppress(OSError):
                    self._code.append(_joined(Path(file).read_bytes()))
        elif isinstance(value, type):
            if _is_users(value.__module__):
                self._note_class(value)
        elif _is_users(value.__module__):
            self._code.append(self.digest(value.__code__))
            for name, each in sorted(_within_reach(value).items()):
                if is_generator(each) and not self._skims:
                    raise CaptureError(
                        f"{name!r} is a random generator, which would start again after a "
                        "checkpoint; put it in the loop's state"
                    )
                self.note(f"the value of {name!r}", each)
            return b"function"
        elif value.__closure__:
            cells = [v for k, v in _captured(value) if k in value.__code__.co_freevars]
            self._operators.append(self._of(value.__qualname__, cells))
        digest = self._of(value.__name__)
        return self._of_operator(digest) if _is_dryas(value) else digest

    def _note_class(self, cls: type) -> None:
        self.classes.append(cls)
        for base in cls.__bases__:
            self.digest(base)
        members = {name: each for name, each in vars(cls).items() if name != "_abc_impl"}
        if dataclasses.is_dataclass(cls):
            made = ((each.name, each.default_factory) for each in dataclasses.fields(cls))
            members |= {name: factory for name, factory in made if callable(factory)}
        for name, member in sorted(members.items()):
            inner = (getattr(member, each, None) for each in ("__func__", "fget", "func"))
            function = next(filter(None, inner), member) if hasattr(member, "__get__") else member
            if isinstance(function, FunctionType):
                is_installed = function.__code__.co_filename.startswith(_INSTALLED)
                if not (is_installed or is_generated(function)):  # as a dataclass's methods are
                    self.digest(function)
            elif not name.startswith("__") and not hasattr(member, "__get__"):
                self.note(f"the value of {name!r}", member)


def _captured(function: FunctionType) -> list[tuple[str, Any]]:
    """Version 1 knew nothing of the globals that a function names only in text."""
    loaded = sorted(traits_of(function.__code__).reads & function.__globals__.keys())
    return [*bound_values(function), *((name, function.__globals__[name]) for name in loaded)]


def _within_reach(function: FunctionType) -> dict[str, Any]:
    """What it captures and imports; and in those that are the user's modules, what it names."""
    steps = list(instructions(function.__code__))
    found = {**dict(_captured(function)), **vars(function)}
    for name in (each.argval for each in steps if each.opname == "IMPORT_NAME"):
        with suppress(ImportError, ValueError):
            found[name] = import_module(name)
    names = {each.argval for each in steps if each.opcode in dis.hasname}
    modules = [each for each in found.values() if isinstance(each, ModuleType)]
    for module in modules:
        for name in sorted(names & vars(module).keys()) if _is_users(module.__name__) else ():
            found[f"{module.__name__}.{name}"] = member = vars(module)[name]
            if isinstance(member, ModuleType) and member not in modules:
                modules.append(member)
    return found


def _is_empty_csv(source: Scan) -> bool:
    is_csv = source.label == "read_csv"
    return is_csv and isinstance(source.read, TableReader) and not source.read.schema.names


def _joined(*pieces: Any) -> bytes:
    whole = sha256()
    for piece in pieces:
        whole.update(len(piece).to_bytes(8))
        whole.update(piece)
    return whole.digest()


def _is_dryas(definition: Any) -> bool:
    return str(getattr(definition, "__module__", "")).startswith("dryas.")


def _is_users(module: str | None) -> bool:
    """Typed in, or in a file that is not installed."""
    if module in ("__main__", None) or module not in sys.modules:
        return True
    file = getattr(sys.modules[str(module)], "__file__", None) or PACKAGE_FOLDER
    return not file.startswith((PACKAGE_FOLDER, *_INSTALLED)) and "-packages/" not in file
