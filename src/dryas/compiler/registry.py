"""The marks by which the library tells the compiler what each of its parts is."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property, partial
from types import FunctionType
from typing import Any, ClassVar, NamedTuple, TypeVar, dataclass_transform

from dryas.columns.kinds import Built, Column, Objects

F = TypeVar("F", bound=Callable[..., Any])
C = TypeVar("C", bound=type)

IMPLEMENTATIONS: dict[Hashable, Any] = {}  # what is compiled in place of a function or a class
IMPLEMENTED_TYPES: set[type] = set()  # of those functions and classes
PYTHON_CLASSES: dict[type, type] = {}  # that the library's classes stand for
CODECS: dict[type, Codec] = {}  # by Python's class
EXITS: dict[type, Callable[[Column], Column]] = {}  # by the library's class, in place of a codec
METHODS: dict[type, type] = {}  # of values that keep their own class, as an int or a tuple does
UNITS: dict[str, tuple[str, list[str]]] = {}  # the assembly and externals of each `linked` routine
SYMBOLS: dict[str, int] = {}  # the addresses in this process of what C's linker cannot find


def implements(*originals: Any) -> Callable[[F], F]:
    """Calls of the originals compile as calls of this function.

    A parameter's annotation is a check. `int` takes an int or a bool; `float` converts any real
    number; a class takes its own values. With other arguments the call is left to Python, or, in
    a method such as `__add__`, gives NotImplemented.
    """

    def register(function: F) -> F:
        IMPLEMENTATIONS.update(dict.fromkeys(originals, function))
        IMPLEMENTED_TYPES.update(type(each) for each in originals if callable(each))
        return function

    return register


def stands_for(original: type) -> Callable[[C], C]:
    """Instances of this class are what compiled code has in place of the original's."""

    def register(cls: C) -> C:
        PYTHON_CLASSES[cls] = original
        return cls

    return register


def methods_of(*originals: type) -> Callable[[C], C]:
    """This class only holds methods. Their `self` is a value of the original class."""

    def register(cls: C) -> C:
        METHODS.update(dict.fromkeys(originals, cls))
        return cls

    return register


def extension(cls: C) -> C:
    """Gives its methods to its base, so that one class can be written in several modules."""
    for name, member in vars(cls).items():
        if callable(member):
            setattr(cls.__base__, name, member)
    return cls


class Codec(NamedTuple):
    cls: Any  # of the library
    to_plain: Callable[[Column], Any]
    from_plain: Callable[[Column], Column]


def travels(
    to_plain: Callable[[Column], Any], from_plain: Callable[[Column], Column]
) -> Callable[[C], C]:
    """Its values enter and leave compiled code as plainer ones: numbers, text, tuples and lists.

    These two functions convert columns, in Python; `to_plain` may also give a reader of its own.
    The class converts one value, when compiled, with `of_plain(plain)` and `plain(self)`.
    """

    def register(cls: C) -> C:
        CODECS[python_class(cls)] = Codec(cls, to_plain, from_plain)
        return cls

    return register


def travels_by_value(
    to_plain: Callable[[Any], Any], from_plain: Callable[[Any], Any]
) -> Callable[[C], C]:
    """The same, with functions of one value. `from_plain` is pickled with the results."""

    def register(cls: C) -> C:
        built = partial(Built, python_class(cls), from_plain)
        return travels(lambda column: Objects(list(map(to_plain, column))), built)(cls)

    return register


def leaves_as(from_plain: Callable[[Column], Column]) -> Callable[[C], C]:
    """For a class whose values only compiled code makes, and whose `plain` is not its codec's."""

    def register(cls: C) -> C:
        EXITS[cls] = from_plain
        return cls

    return register


def outlined(function: F) -> F:
    """It is compiled once and called, where any other function is copied into each caller."""
    function.outlined_as = "noinline"  # type: ignore[attr-defined]
    return function


def rarely(function: F) -> F:
    """It is outlined and not optimised: a third as fast, and ten times as quick to compile."""
    function.outlined_as = "noinline optnone"  # type: ignore[attr-defined]
    return function


def unnoticed(function: F) -> F:
    """Like `rarely`, and it saves every register: a loop that may call it need keep none aside."""
    function.convention = "preserve_allcc"  # type: ignore[attr-defined]
    return rarely(function)


def bounded(function: F) -> F:
    """Its own ints wrap round unchecked, and its own loops are too short to watch for Ctrl-C."""
    function.is_bounded = True  # type: ignore[attr-defined]
    return function


def collected(function: F) -> F:
    """Its loops take back what each turn leaves in the arena, as a user's loops do."""
    function.is_collected = True  # type: ignore[attr-defined]
    return function


@dataclass(eq=False)
class Intrinsic:
    """A function that writes code. It is given the builder, then a `Value` for each argument."""

    lower: Callable[..., Any]
    splits: bool = True  # it is called for each member of a `Union`, and never sees one
    keywords: bool = False  # their names come after the builder

    def __call__(self, *arguments: Any) -> Any:
        raise TypeError("only compiled code can call an intrinsic")

    @cached_property
    def _counts(self) -> range:
        parameters = list(inspect.signature(self.lower).parameters.values())[1 + self.keywords :]
        has_more = any(each.kind is each.VAR_POSITIONAL for each in parameters)
        fewest = sum(each.default is each.empty for each in parameters) - has_more
        return range(fewest, sys.maxsize if has_more else len(parameters) + 1)

    def takes(self, count: int) -> bool:
        return count in self._counts


def intrinsic(*originals: Any, splits: bool = True, keywords: bool = False) -> Callable[[F], Any]:
    """The library can call it by its own name, and any code by an original's."""
    return lambda lower: implements(*originals)(Intrinsic(lower, splits, keywords))


@dataclass_transform()
class Immutable:
    """A class of values that live in registers. It is made from its annotated fields, in order."""

    __fields__: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls) -> None:
        annotations = inspect.get_annotations(cls).items()
        cls.__fields__ += tuple(name for name, kind in annotations if "ClassVar" not in str(kind))

    def __init__(self, *values: Any) -> None:
        vars(self).update(zip(self.__fields__, values, strict=True))


def python_class(cls: type) -> type:
    return PYTHON_CLASSES.get(cls, cls)


def is_library(definition: Any) -> bool:
    """Of a function or a class."""
    is_function = type(definition) is FunctionType
    module = definition.__globals__.get("__name__") if is_function else definition.__module__
    return str(module).startswith("dryas.compiler.")
