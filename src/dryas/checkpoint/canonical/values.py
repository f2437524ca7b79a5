"""What a value consists of: what pickle would save, but for the kinds that need more, or less."""

import copyreg
import gc
import os
import sys
import threading
import weakref
from collections.abc import MappingView
from contextvars import ContextVar
from enum import Enum
from functools import lru_cache
from hashlib import sha256
from io import BytesIO, IOBase, StringIO
from types import CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

import numpy as np

from dryas.checkpoint.canonical import definitions
from dryas.checkpoint.canonical.forms import Form, OpaqueError, Unordered
from dryas.columns.kinds import Column
from dryas.columns.row import Row
from dryas.operators.aggregate.aggregator import Aggregator
from dryas.operators.try_map import Failure
from dryas.reflection.authorship import is_own_name
from dryas.reflection.generators import global_generators
from dryas.runtime.per_worker import PerWorker
from dryas.system.imported import if_imported

_LOCKS = type(threading.Lock()), type(threading.RLock())
_RECIPES = "__reduce_ex__", "__reduce__", "__getstate__"


def form_of(value: Any) -> Form:
    """Of anything but a plain list, tuple or dict."""
    cls: Any = type(value)
    if issubclass(cls, set | frozenset):
        return Form("set", [cls, Unordered(value), _attributes(value)], issubclass(cls, set))
    if issubclass(cls, type | FunctionType | ModuleType | CodeType):
        return definitions.form_of(value)
    kinds = () if _is_plain(cls) else (_of_dryas, _of_numpy, _of_arrow, _of_python, _of_numba)
    try:
        for kind in kinds:
            if (form := kind(value)) is not None:
                return form
        return _as_pickled(value)
    except Exception:  # an object may raise anything
        raise OpaqueError(f"a {cls.__name__}, which cannot be pickled") from None


@lru_cache(maxsize=256)
def _is_plain(cls: type) -> bool:
    """Whether it has no base from a library, and so is none of the special kinds."""
    return all(base in (object, tuple) or is_own_name(base.__module__) for base in cls.__mro__)


def _as_pickled(value: Any) -> Form:
    cls: Any = type(value)
    reduce = copyreg.dispatch_table.get(cls)
    recipe: Any = reduce(value) if reduce else value.__reduce_ex__(4)
    if isinstance(recipe, str):  # the name of a global, which says nothing of the user's own
        module = getattr(value, "__module__", None) or cls.__module__
        described = [module, recipe, cls, value.__doc__, _attributes(value)]
        return definitions.by_name(value, module, recipe) or Form("global", described, True)
    rebuild, arguments = recipe[:2]
    state, items, pairs, setter = (*recipe, *[None] * 4)[2:6]
    state = None if type(state) is dict and not state else state  # to look at `__dict__` makes one
    contents = [state, items and list(items), pairs and list(pairs), setter]
    if type(state) is not dict and is_own_name(cls.__module__) and not _has_own_recipe(cls):
        contents.append(_attributes(value))  # which a library's recipe for a base may leave out
    is_constant = cls.__hash__ not in (None, object.__hash__) and all(c is None for c in contents)
    return Form("object", [cls, rebuild, len(arguments), *arguments, *contents], not is_constant)


def _has_own_recipe(cls: type) -> bool:
    own = (vars(base) for base in cls.__mro__ if is_own_name(base.__module__))
    return any(name in members for members in own for name in _RECIPES)


def _attributes(value: Any) -> Any:
    return getattr(value, "__dict__", None) or None


def _of_dryas(value: Any) -> Form | None:
    """By what is public, since the rest may change with any release."""
    match value:
        case Row():
            return Form("Row", [value._names, tuple(value)])
        case Column():
            return Form("column", [list(value)])
        case Aggregator():
            return Form("Aggregator", [value.zero, value.add, value.merge, value.finish])
        case Failure():
            return Form("Failure", [value.record, type(value.error), value.error.args])
        case PerWorker():
            return Form("per_worker", [value._factory], True)
    return None


def _of_numpy(value: Any) -> Form | None:
    cls: Any = type(value)
    if isinstance(value, np.dtype):
        return Form("dtype", [str(value), value.str, value.metadata])
    if isinstance(value, np.ufunc):
        # SciPy's have no module, and share names with NumPy's. `frompyfunc`'s hold a function.
        held = [each for each in gc.get_referents(value) if callable(each)]
        is_numpys = vars(np).get(value.__name__) is value
        about = [] if is_numpys else [value.nin, value.nout, value.identity, value.__doc__, *held]
        return Form("ufunc", [value.__name__, *about])
    if isinstance(value, np.generic) and cls.__module__ == "numpy":
        return Form("NumPy scalar", _elements(np.asarray(value)))
    if isinstance(value, np.ndarray) and cls.__reduce__ is np.ndarray.__reduce__:
        extra = None if cls is np.memmap else _attributes(value)
        is_by_columns = value.flags.f_contiguous and not value.flags.c_contiguous
        return Form("array", [cls, is_by_columns, extra, *_elements(np.asarray(value))], True)
    return None


def _elements(array: Any) -> list[Any]:
    content: Any
    if array.dtype.names:  # the bytes between fields are arbitrary
        content = [array[name] for name in array.dtype.names]
    elif array.dtype.hasobject:
        content = array.ravel().tolist()
    elif array.dtype.char in "gG":  # and so are some of a long double's
        parts = np.concatenate([array.real.ravel(), array.imag.ravel()])
        content = list(map(np.format_float_scientific, parts))
    else:
        content = sha256(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data).digest()
    return [array.dtype, array.shape, content]


def _of_arrow(value: Any) -> Form | None:
    """As Arrow's stream, which has the dictionaries, and of a slice only its own rows."""
    if (pa := if_imported("pyarrow")) is None:
        return None
    if isinstance(value, pa.Table):
        return Form("Arrow table", [value.schema, *value.to_batches()])
    if isinstance(value, pa.ChunkedArray):
        return Form("Arrow chunks", [value.type, *value.chunks])
    if isinstance(value, pa.Scalar):
        return Form("Arrow scalar", [pa.repeat(value, 1)])
    if isinstance(value, pa.Array):
        return Form("Arrow array", [pa.record_batch([value], names=[""])])
    if isinstance(value, pa.DataType):
        return Form("Arrow type", [pa.schema([("", value)])])
    if isinstance(value, pa.Schema):
        return Form("Arrow schema", [value.serialize().to_pybytes()])
    if isinstance(value, pa.RecordBatch):
        with pa.ipc.new_stream(sink := pa.BufferOutputStream(), value.schema) as writer:
            writer.write_batch(value)
        return Form("Arrow batch", [sha256(sink.getvalue()).digest()])
    return None


def _of_python(value: Any) -> Form | None:
    match value:
        case MethodType():  # pickle would look its function up again by name
            return Form("method", [value.__func__, value.__self__])
        case staticmethod() | classmethod():
            return Form("wrapped method", [type(value), value.__func__])
        case property():
            return Form("property", [type(value), value.fget, value.fset, value.fdel])
        case Enum():
            own = {name: each for name, each in vars(value).items() if name[0] + name[-1] != "__"}
            return Form("member", [type(value), value._name_, value._value_, own], True)
        case MappingProxyType():
            return Form("mapping proxy", [dict(value)])
        case MappingView():
            return Form("view", [type(value), list(value)])  # type: ignore[call-overload]
        case memoryview():
            return Form("memory", [value.format, value.shape, value.tobytes()])
        case weakref.ref():
            return Form("weak reference", [value()])
        case ContextVar():
            return Form("context variable", [value.name, value.get(None)], True)
    if value is os.environ:  # `settings` takes from it the variables that the program names
        return Form("the environment")
    if isinstance(value, IOBase) and value.closed:
        return Form("closed file", [getattr(value, "name", None)])
    if isinstance(value, _LOCKS) or _is_output(value):
        return Form("incidental")
    if any(value is each for each in global_generators().values()):  # seeded anew in each process
        return Form("global generator", [type(value)])
    return None


def _is_output(value: Any) -> bool:
    """Such as a log. Nothing that is written to it comes back."""
    if any(value is each for each in (sys.stdout, sys.stderr)):
        return True
    is_file = isinstance(value, IOBase) and not isinstance(value, BytesIO | StringIO)
    return is_file and not value.readable()


def _of_numba(value: Any) -> Form | None:
    """Its functions pickle with a random name, and with whatever they have compiled so far."""
    if not type(value).__module__.startswith("numba.") or not hasattr(value, "__wrapped__"):
        return None
    compiler = getattr(value, "_dispatcher", value)
    is_fixed = getattr(value, "_frozen", False) or not getattr(value, "_can_compile", True)
    signatures = getattr(value, "types", None) or getattr(value, "signatures", None)
    options = getattr(compiler, "targetoptions", None), getattr(compiler, "locals", None)
    return Form("Numba", [value.__wrapped__, *options, str(signatures) if is_fixed else None], True)
