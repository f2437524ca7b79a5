"""Finds all that a function can get at: through what it captures, and through the user's modules.

Objects are followed as the garbage collector follows them, and code by the names that it uses. So
the answer may hold too much, which costs only time.
"""

import builtins
import gc
import random
import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from importlib import import_module
from importlib.util import find_spec, module_from_spec, resolve_name
from types import BuiltinFunctionType, FrameType, FunctionType, ModuleType
from typing import Any

import numpy as np

from dryas.reflection.authorship import is_own_function, is_own_module, is_own_name
from dryas.reflection.closures import SCALARS, captured_values, globals_used
from dryas.reflection.generators import generator_types
from dryas.reflection.mutations import Watch
from dryas.reflection.traits import READ_ANY_GLOBAL, Traits, traits_of
from dryas.runtime.state.tables import table_digest

_QUICK_OBJECTS = 5000  # that a quick search looks at, in all
_QUICK_ITEMS = 1000  # of a container that it looks into
_NOT_FOLLOWED = FunctionType, BuiltinFunctionType, type, ModuleType, Watch, FrameType
_OF_ANY_ATTRIBUTE = frozenset({"getattr", "vars", "dir", "__dict__", "attrgetter", "getmembers"})
_OF_ANY_MODULE = frozenset({"import_module", "__import__"})

_dryas_own: dict[int, object] = {}  # classes and functions that lead nowhere, by identity


@dataclass
class Reach:
    names: set[str] = field(default_factory=set)  # that the user's code has, in strings too
    functions: dict[FunctionType, Traits] = field(default_factory=dict)  # the user's
    classes: list[type] = field(default_factory=list)  # the user's
    variables: dict[str, set[str]] = field(default_factory=dict)  # by the user's module
    packages: set[str] = field(default_factory=set)  # of libraries
    generators: list[tuple[str, Any]] = field(default_factory=list)  # with the variable of each
    watches: list[Watch] = field(default_factory=list)
    blind: list[FunctionType] = field(default_factory=list)  # to what they look up by name
    is_whole: bool = True

    @property
    def is_inert(self) -> bool:
        """Whether it holds nothing but dryas's own code."""
        return not (self.functions or self.packages or self.generators)

    def values_in(self, module: str) -> dict[str, Any]:
        """Of the variables that it reaches there, as they are now."""
        present = list(vars(sys.modules[module]).items())
        return {name: value for name, value in present if name in self.variables[module]}


_NOTHING = Reach()


def reach_of(roots: list[Any], *, quick: bool = False) -> Reach:
    """A quick search passes over large containers, and imports nothing."""
    return _Search(quick).run(roots) if roots else _NOTHING


class _Search:
    def __init__(self, quick: bool) -> None:
        self._reach = Reach()
        self._quick = quick
        self._seen: dict[int, Any] = {}
        self._pending: list[tuple[str, list[Any]]] = []  # objects, by the variable that holds them
        self._held_modules: dict[str, ModuleType] = {}  # the user's, which code may ask anything of
        self._definitions = *_NOT_FOLLOWED, *generator_types("SeedSequence")

    def run(self, roots: Iterable[Any]) -> Reach:
        self._pending.append(("", list(roots)))
        while self._pending:
            self._follow(*self._pending.pop())
            if not (self._pending and self._pending[-1][0]):  # what has no name can wait
                self._follow_names()
        return self._reach

    def _follow(self, variable: str, level: list[Any]) -> None:
        """Level by level, so that the loops over a large container's items are not Python's."""
        seen = self._seen
        while level:
            if np.ndarray in set(map(type, level)):  # which hides its objects from the collector
                arrays = [each for each in level if type(each) is np.ndarray]
                level += [list(each.flat) for each in arrays if each.dtype == object]
            fresh = {id(each): each for each in filter(gc.is_tracked, level)}
            for known in (fresh.keys() & seen.keys()) | (fresh.keys() & _dryas_own.keys()):
                del fresh[known]
            if not fresh:
                return
            seen.update(fresh)
            level = list(fresh.values())
            kinds = set(map(type, level))
            waiting = len(self._pending)
            if special := {kind for kind in kinds if issubclass(kind, self._definitions)}:
                for each in level:
                    if type(each) in special:
                        self._meet(each, variable)
                level = [each for each in level if type(each) not in special]
            if self._quick:
                level = self._affordable(level)
            elif len(level) <= _QUICK_ITEMS:
                level = [each for each in level if not table_digest(each)]
            level = gc.get_referents(*level)
            if len(self._pending) > waiting:  # those first, since they have better names
                self._pending.insert(waiting, (variable, level))
                return

    def _affordable(self, level: list[Any]) -> list[Any]:
        if len(self._seen) > _QUICK_OBJECTS:
            small = []
        else:
            wide = list, tuple, dict, set, frozenset
            small = [o for o in level if not issubclass(type(o), wide) or len(o) <= _QUICK_ITEMS]
        self._reach.is_whole &= len(small) == len(level)
        return small

    def _meet(self, value: Any, variable: str) -> None:
        if isinstance(value, FunctionType):
            self._function(value, variable)
        elif isinstance(value, type):
            self._class(value)
        elif isinstance(value, ModuleType):
            self._module(value)
        elif isinstance(value, BuiltinFunctionType):
            if not isinstance(owner := value.__self__, ModuleType):
                self._reach.packages.add(type(owner).__module__.partition(".")[0])
            if owner is not builtins:
                self._pending.append((variable, [owner]))
        elif isinstance(value, Watch):
            self._reach.watches += [value] if value else []
        elif not isinstance(value, FrameType | random.SystemRandom):
            self._reach.generators.append((variable, value))

    def _function(self, function: FunctionType, variable: str) -> None:
        self._define(function)
        if not is_own_function(function):
            if function.__closure__ or function.__dict__:  # a decorator holds the user's function
                self._pending.append((variable, [*(function.__closure__ or ()), vars(function)]))
            return
        traits = self._reach.functions[function] = traits_of(function.__code__)
        self._reach.names |= traits.names
        held = [*captured_values(function), *vars(function).items()]
        self._pending += [(name, [value]) for name, value in held if type(value) not in SCALARS]
        self._globals_of(function, traits)
        for name in traits.imports:
            with suppress(ImportError):
                self._import(resolve_name(name, function.__globals__.get("__package__")))

    def _globals_of(self, function: FunctionType, traits: Traits) -> None:
        names, lookups = function.__globals__, traits.lookups
        home = sys.modules.get(names.get("__name__", ""))
        if home is None or not is_own_module(home):
            is_blind = bool(lookups.modules) or lookups.computes_names
        else:
            if is_at_home := vars(home) is names:
                is_open = not traits.names.isdisjoint(READ_ANY_GLOBAL)
                self._read(names["__name__"], list(names) if is_open else globals_used(function))
            if lookups.evaluates or "__name__" in lookups.modules:
                self._module(home)  # its caller may give it the text
            is_imported = is_at_home and "<" not in function.__qualname__
            is_blind = "__main__" in lookups.modules or (lookups.computes_names and not is_imported)
        if is_blind:
            self._reach.blind.append(function)

    def _class(self, cls: type) -> None:
        self._define(cls)
        if is_own_name(cls.__module__):
            self._reach.classes.append(cls)
            self._pending += [(f"{cls.__name__}.{key}", [each]) for key, each in vars(cls).items()]
            self._pending.append((cls.__name__, [*cls.__bases__, type(cls)]))

    def _define(self, definition: FunctionType | type) -> None:
        """A worker finds it by its name, in a module that it imports for itself."""
        if not isinstance(module := definition.__module__, str):
            return
        if module.startswith("dryas."):
            if getattr(sys.modules.get(module), definition.__qualname__, None) is definition:
                _dryas_own[id(definition)] = definition
        elif is_own_module(sys.modules.get(module)):
            if "<" not in definition.__qualname__:
                self._read(module, [definition.__qualname__.partition(".")[0]])
        elif module not in ("__main__", "builtins"):
            self._reach.packages.add(module.partition(".")[0])

    def _module(self, module: ModuleType) -> None:
        name = vars(module).get("__name__", "")
        if is_own_module(module) or _is_own_folder(module):
            if sys.modules.get(name) is module:
                self._held_modules[name] = module
            else:  # it was loaded from a path, and is pickled whole
                self._pending += [(key, [each]) for key, each in vars(module).items()]
        elif name.partition(".")[0] not in ("dryas", "__main__", "builtins"):
            self._reach.packages.add(name.partition(".")[0])

    def _import(self, name: str) -> None:
        package = name.partition(".")[0]
        if name not in sys.modules:
            if self._quick:
                self._reach.is_whole = False
            elif _would_be_own(package):
                with suppress(Exception):  # the function will meet that itself, if it comes there
                    import_module(name)
            else:
                self._reach.packages.add(package)
        found = [sys.modules[each] for each in (package, name) if each in sys.modules]
        self._pending.append((package, found))

    def _read(self, module: str, names: Iterable[str]) -> None:
        values, known = vars(sys.modules[module]), self._reach.variables.setdefault(module, set())
        for name in names:
            is_plumbing = name[:2] == name[-2:] == "__" and name != "__getattr__"
            if name in values and name not in known and not is_plumbing:
                known.add(name)
                self._pending.append((f"{module}.{name}", [values[name]]))

    def _follow_names(self) -> None:
        names = self._reach.names
        takes_any = not names.isdisjoint(_OF_ANY_MODULE)
        if takes_any or {"sys", "modules"} <= names:
            for name, module in list(sys.modules.items()):
                if (takes_any or name.rpartition(".")[2] in names) and is_own_module(module):
                    self._held_modules[name] = module
        is_open = not names.isdisjoint(_OF_ANY_ATTRIBUTE)
        for name, module in self._held_modules.items():
            present = list(vars(module))
            self._read(name, present if is_open else {*names, "__getattr__"}.intersection(present))


def _is_own_folder(module: ModuleType) -> bool:
    """A package with no `__init__.py` has no file to tell by."""
    members = vars(module)
    if "__path__" not in members or members.get("__file__"):
        return False
    return any(map(is_own_module, list(members.values())))


def _would_be_own(package: str) -> bool:
    if package not in sys.modules and (spec := find_spec(package)) and spec.has_location:
        return str(spec.origin).endswith(".py") and is_own_module(module_from_spec(spec))
    return is_own_module(sys.modules.get(package))
