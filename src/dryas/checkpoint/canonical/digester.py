"""Hashes a graph of objects, so that two graphs that differ anywhere get different digests.

An object's digest is the SHA-256 of its tag and of its parts in order: a scalar as `marshal`
writes it, and any other part by its digest. An object that can change is numbered when it is first
met, and is later written as that number, which settles both cycles and sharing.
"""

import marshal
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from itertools import chain
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from dryas.checkpoint.calls import Call, calls_of
from dryas.checkpoint.canonical.forms import Form, Named, OpaqueError, Unordered, is_flat
from dryas.checkpoint.canonical.reach import READ_ENVIRONMENT
from dryas.checkpoint.canonical.values import form_of
from dryas.checkpoint.inputs import Watched, require_current_caches, watched
from dryas.columns.batches import is_arrow
from dryas.errors import InputError
from dryas.plan.nodes import Node, Scan
from dryas.plan.snapshot import Snapshot
from dryas.reflection.closures import SCALARS
from dryas.reflection.generators import is_generator

_DEEPEST = 200_000  # past which an object is taken to make up new parts without end
_MOST_NAMES = 1000  # in a list that may name variables of the environment
_CONTAINERS = frozenset({list, tuple, dict})
_DEFINITIONS = type, FunctionType, ModuleType


@dataclass
class Findings:
    """What the digesters of one computation have met."""

    origins: dict[Scan, Watched] = field(default_factory=dict)  # each is read once
    traits: list[tuple[str, str]] = field(default_factory=list)  # inner parts before outer ones
    classes: list[type] = field(default_factory=list)
    generators: list[tuple[str, Any]] = field(default_factory=list)  # with what holds each
    has_bytecode: bool = False
    reads_environment: bool = False
    words: set[Any] = field(default_factory=set)  # any of which may name one of its variables
    plans: dict[Node, Form] = field(default_factory=dict)
    arrays: dict[int, tuple[Any, Form]] = field(default_factory=dict)  # each is hashed once
    definitions: dict[Any, Form] = field(default_factory=dict)  # that records have held


class _Open(NamedTuple):
    value: Any
    parts: Iterator[Any]
    hash: Any
    numbered: int  # objects, before this one


class Digester:
    def __init__(self, findings: Findings | None = None) -> None:
        self.findings = findings or Findings()
        self._known: dict[int, tuple[Any, bytes]] = {}  # it holds each, so that no id is used twice
        self._numbered = 0
        self._path: list[_Open] = []  # a stack of our own, since data may nest very deeply

    def digest(self, value: Any) -> bytes:
        path = self._path = [_Open(None, iter([value]), sha256(), 0)]
        known, words = self._known, self.findings.words
        while True:
            whole, parts, hashed, numbered = path[-1]
            for part in parts:
                if (cls := type(part)) in SCALARS:
                    hashed.update(marshal.dumps(part, 2))  # later versions mark shared strings
                    if cls is str:
                        words.add(part)
                elif id(part) in known:
                    hashed.update(known[id(part)][1])
                elif cls in _CONTAINERS and (flat := self._flat(part)):
                    hashed.update(flat)
                else:
                    path.append(self._open(part))
                    break
            else:
                digest: bytes = path.pop().hash.digest()
                if not path:
                    return digest
                path[-1].hash.update(b"#" + digest)
                if type(whole) is Named:
                    self.findings.traits.append((whole.name, digest.hex()[:32]))
                elif numbered == self._numbered and type(whole) is not Form:
                    known[id(whole)] = whole, b"#" + digest

    def of_calls(self, calls: Sequence[Call], *, with_input: bool = True) -> bytes:
        """Each call is digested apart, since a plan may or may not share its nodes."""
        digests: list[bytes] = []
        sources = 0
        for call in calls:
            if call.source is None:
                arguments = [Named(f"{k} in {call.name}()", v) for k, v in call.arguments.items()]
                form = Form(call.name, [*(digests[each] for each in call.inputs), *arguments])
            else:
                sources += 1
                content = Named("the input", self.input_of(call)) if with_input else None
                form = Form("source", [sources, content])
            digests.append(type(self)(self.findings).digest(form))
        return digests[-1]

    def input_of(self, call: Call) -> Form:
        source, origins = call.source, self.findings.origins
        assert source is not None
        if source.origin is None:
            return Form(call.name, [Snapshot().schema_of(source), *source.parts])
        if source not in origins:
            origins[source] = watched(source)
        return Form(call.name, origins[source].content)

    def _open(self, value: Any) -> _Open:
        try:
            if len(self._path) > _DEEPEST:
                raise OpaqueError("something that is nested without end")
            form = self._form(value)
        except OpaqueError as error:
            raise InputError(
                f"a checkpoint cannot tell whether {self._place()} has changed, since it holds "
                f"{error}; give a checkpoint_key= to stand for the computation"
            ) from None
        opened = _Open(value, iter(form.parts), sha256(marshal.dumps(form.tag, 2)), self._numbered)
        if form.has_identity:
            self._number(value)
        return opened

    def _flat(self, container: Any) -> bytes | None:
        """All of it at once, if `marshal` loses nothing of it."""
        items = [*container, *container.values()] if type(container) is dict else container
        if not is_flat(items):
            return None
        if len(items) <= _MOST_NAMES:
            self.findings.words.update(items)
        written = b"=" + sha256(marshal.dumps(container, 2)).digest()
        if type(container) is tuple:
            self._known[id(container)] = container, written
        else:
            self._number(container)
        return written

    def _number(self, value: Any) -> None:
        self._numbered += 1
        self._known[id(value)] = value, b"@" + self._numbered.to_bytes(8)

    def _place(self) -> str:
        names = (each.value.name for each in reversed(self._path) if type(each.value) is Named)
        return next(names, "the computation")

    def _form(self, value: Any) -> Form:
        cls, findings = type(value), self.findings
        if cls is Form:
            return value  # type: ignore[no-any-return]
        if cls is Named:
            return Form("", [value.value])
        if cls is OpaqueError:
            raise value
        if cls is Unordered:
            return Form("set", self._in_order(value.items))
        if cls in _CONTAINERS:
            parts = chain.from_iterable(value.items()) if cls is dict else value
            return Form(cls.__name__, parts, cls is not tuple)
        if cls is np.ndarray and not value.dtype.hasobject:
            if id(value) not in findings.arrays:
                findings.arrays[id(value)] = value, form_of(value)
            return findings.arrays[id(value)][1]
        if isinstance(value, Node):
            if value not in findings.plans:
                findings.plans[value] = Form("plan that holds itself", [len(findings.plans)])
                findings.plans[value] = Form("plan", [self.of_calls(self._calls_of(value))])
            return findings.plans[value]
        form = form_of(value)
        if form.tag == "class":
            findings.classes.append(value)
        elif form.has_identity and is_generator(value):
            findings.generators.append((self._place(), value))
        findings.has_bytecode |= form.tag == "code"
        findings.reads_environment |= any(value is each for each in READ_ENVIRONMENT)
        return form

    def _calls_of(self, root: Node) -> list[Call]:
        calls = calls_of(root)
        require_current_caches(root)
        return calls

    def _in_order(self, items: Any) -> list[Any]:
        if is_flat(items):
            return sorted(items, key=lambda item: marshal.dumps(item, 2))
        return sorted(items, key=lambda item: _Outliner().digest(item))


class Skimmer(Digester):
    """Only finds the program's classes, so it passes over data, and over what it cannot see."""

    def input_of(self, call: Call) -> Form:
        return Form("")

    def _form(self, value: Any) -> Form:
        if is_arrow(value) or (isinstance(value, np.ndarray) and not value.dtype.hasobject):
            return Form("")
        try:
            return super()._form(value)
        except OpaqueError:
            return Form("")

    def _calls_of(self, root: Node) -> list[Call]:
        return calls_of(root)

    def _in_order(self, items: Any) -> list[Any]:
        return list(items)


class _Outliner(Skimmer):
    """Orders a set's items. A tie costs at worst a needless refusal, so it need not see all."""

    def _form(self, value: Any) -> Form:
        if isinstance(value, _DEFINITIONS):
            code = value.__code__ if isinstance(value, FunctionType) else None
            return Form(value.__name__, [code])
        return super()._form(value)

    def _in_order(self, items: Any) -> list[Any]:
        return Digester._in_order(self, items) if is_flat(items) else [len(items)]


class RecordDigester(Digester):
    """Digests one record. Those that share their findings digest a class or function once."""

    def _form(self, value: Any) -> Form:
        if not isinstance(value, _DEFINITIONS):
            return super()._form(value)
        if value not in (definitions := self.findings.definitions):
            definitions[value] = Form("definition", [Digester().digest(value)])
        return definitions[value]
