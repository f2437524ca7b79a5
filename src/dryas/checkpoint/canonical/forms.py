"""The terms in which an object is described to the digester."""

from collections.abc import Collection, Iterable
from itertools import chain
from typing import Any, NamedTuple

from dryas.reflection.closures import SCALARS


class Form(NamedTuple):
    """Two objects are the same if their tags are, and their parts in order."""

    tag: str
    parts: Iterable[Any] = ()
    has_identity: bool = False  # it can change, so it matters who else holds it


class Named(NamedTuple):
    """A part that a refusal can name. The name is no part of the digest."""

    name: str
    value: Any


class Unordered(NamedTuple):
    """Items whose order changes with the hash seed."""

    items: Collection[Any]


class OpaqueError(Exception):
    """An object's content cannot be seen. The message says what kind of object it is."""


def is_flat(items: Collection[Any]) -> bool:
    """Whether they are scalars and tuples of scalars, which `marshal` writes in one call."""
    if (kinds := set(map(type, items))) <= SCALARS:
        return True
    if kinds - SCALARS != {tuple}:
        return False
    tuples = items if kinds == {tuple} else (each for each in items if type(each) is tuple)
    return SCALARS.issuperset(map(type, chain.from_iterable(tuples)))


def variable(name: str, value: Any) -> Form:
    return Form("variable", [name, Named(f"the value of {name!r}", value)])
