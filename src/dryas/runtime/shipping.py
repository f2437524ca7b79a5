"""Pickles functions, records and failures for other processes, and explains what cannot go."""

from __future__ import annotations

import io
import marshal
import pickle
import sys
import threading
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property, partial
from importlib import import_module
from types import CodeType, FunctionType, ModuleType, TracebackType
from typing import Any, Generic, TypeVar

import cloudpickle
import numpy as np

from dryas.errors import CaptureError, TaskError
from dryas.reflection.closures import captured_values, globals_used
from dryas.reflection.generators import global_generator, global_generators
from dryas.runtime import plain_functions
from dryas.runtime.markers import home_of_marker, marker_at
from dryas.runtime.tracebacks import frames_of, traceback_of
from dryas.system.imported import if_imported

Form = TypeVar("Form")

LARGE_BUFFER = 32 * 1024  # bytes; an array from this size on stays outside the pickle, uncopied
_SMALL_PICKLE = 64 * 1024  # bytes; a pickler first writes when it has this much, or has finished

_defined_here: weakref.WeakKeyDictionary[type, bool] = weakref.WeakKeyDictionary()
_growing: weakref.WeakKeyDictionary[type, bool] = weakref.WeakKeyDictionary()
# By id, dryas's own classes and functions that have been met, and those that most pickles have.
_by_name: dict[int, object] = {id(each): each for each in (partial, np.ndarray)}
_ordinary: dict[int, bool] = {}  # those of the classes that are no special case: whether each grows


class _MetInData:
    """The classes, functions and modules that records have held. Their state must travel too."""

    def __init__(self) -> None:
        self.count = 0  # which only grows
        self._lock = threading.Lock()
        self._met: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()

    def note(self, definition: type | FunctionType | ModuleType) -> None:
        # One closure stands for all those of its code.
        key = id(definition.__code__ if isinstance(definition, FunctionType) else definition)
        home = definition.__name__ if isinstance(definition, ModuleType) else definition.__module__
        if key not in self._met and str(home).partition(".")[0] not in _WITHOUT_STATE:
            with self._lock:
                self._met[key] = definition
                self.count += 1

    def all(self) -> list[Any]:
        with self._lock:
            return list(self._met.values()) if self.count else []


_DEFINITIONS = type, FunctionType, ModuleType
_WITHOUT_STATE = sys.stdlib_module_names | {"dryas", "numpy", "pyarrow", "cloudpickle", "tblib"}
met_in_data = _MetInData()


MakesPickler = Callable[[io.BytesIO, Callable[[pickle.PickleBuffer], bool]], "Pickler"]


def pack(value: object, pickler: MakesPickler | None = None) -> list[memoryview]:
    """Frames for `unpack`: a pickle, then the memory of the large arrays that it refers to."""
    pickler = pickler or (Pickler if isinstance(value, CarriesState) else _DataPickler)
    return _pack_into(io.BytesIO(), value, pickler)


def pack_if_small(value: object, pickler: MakesPickler) -> list[memoryview] | None:
    """It looks at only the start of a value that is large. Large arrays do not count."""
    with suppress(_SeenEnough):
        return _pack_into(_ShortStream(), value, pickler)
    return None


def _pack_into(stream: io.BytesIO, value: object, make: MakesPickler) -> list[memoryview]:
    buffers: list[memoryview] = []

    def goes_in_band(buffer: pickle.PickleBuffer) -> bool:
        memory = buffer.raw()
        if memory.nbytes >= LARGE_BUFFER:
            buffers.append(memory)
        return memory.nbytes < LARGE_BUFFER

    pickler = make(stream, goes_in_band)
    try:
        pickler.dump(value)
    except Exception as error:
        raise CaptureError(_name_the_culprit(pickler.functions, error)) from None
    return [memoryview(stream.getvalue()), *buffers]  # which takes over its memory, uncopied


def unpack(frames: Sequence[Any]) -> Any:
    return pickle.loads(frames[0], buffers=frames[1:])


def private_copy(value: object) -> Any:
    """One that may be changed. Unlike `deepcopy`, it leaves a marker the object that it is."""
    body, *buffers = pack(value, _CopyingPickler)
    return unpack([body, *map(bytearray, buffers)])


class Packed:
    """A packed value that another library can carry without looking inside, or copying arrays."""

    def __init__(self, frames: Sequence[Any]) -> None:
        self.frames = frames

    @staticmethod
    def of(value: object) -> Packed:
        return Packed(pack(value))

    def open(self, *, writable: bool = False) -> Any:
        """With `writable`, arrays that arrived in read-only memory are copied out of it."""
        if writable:
            arrays = [bytearray(f) if memoryview(f).readonly else f for f in self.frames[1:]]
            return unpack([self.frames[0], *arrays])
        return unpack(self.frames)

    def __sizeof__(self) -> int:
        return sum(memoryview(frame).nbytes for frame in self.frames)

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        def carried(frame: Any) -> Any:
            small = protocol < 5 or memoryview(frame).nbytes < LARGE_BUFFER
            return bytes(frame) if small else pickle.PickleBuffer(frame)

        return Packed, (tuple(map(carried, self.frames)),)


class PackedFunction(Generic[Form]):
    """A stage's function. Ask for it after a task's records are packed, whose state it carries."""

    def __init__(self, function: object, pack: Callable[[object], Form] = Packed.of) -> None:  # type: ignore[assignment]
        self._function, self._pack, self._lock = function, pack, threading.Lock()
        self._met, self._packed = met_in_data.count, pack(function)

    def latest(self) -> Form:
        """The same object, unless records of another class have been met."""
        with self._lock:
            if self._met != met_in_data.count:
                self._met, self._packed = met_in_data.count, self._pack(self._function)
            return self._packed


def check_shippable(value: object) -> None:
    """Raise what `pack` would, looking at only the start of a value that is large."""
    pack_if_small(value, Pickler)


class _SeenEnough(BaseException):
    pass


class _ShortStream(io.BytesIO):
    def write(self, data: Any) -> int:
        if self.tell() + memoryview(data).nbytes >= _SMALL_PICKLE:
            raise _SeenEnough
        return super().write(data)


class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, stream: Any, goes_in_band: Callable[[pickle.PickleBuffer], bool]) -> None:
        reducers: dict[type, Any] = {}
        for table in reversed(self.dispatch_table.maps):  # a `ChainMap` is slow to ask
            reducers.update(table)
        self.dispatch_table: Any = reducers
        super().__init__(stream, protocol=5, buffer_callback=goes_in_band)
        self.functions: list[FunctionType] = []

    def reducer_override(self, value: Any) -> Any:
        if id(value) in _by_name:
            return NotImplemented
        if type(value) is np.ndarray:
            return _reduced_array(value)
        if (grows := _ordinary.get(id(type(value)))) is not None:
            return _as_it_is_now(value) if grows else NotImplemented
        if isinstance(value, type | FunctionType) and _goes_by_name(value):
            _by_name[id(value)] = value
            return NotImplemented
        if isinstance(value, FunctionType):
            if plain_functions.is_plain(value):
                return plain_functions.reduced(value)
            reduced = super().reducer_override(value)
            if reduced is not NotImplemented:
                self.functions.append(value)
                _, slots = reduced[2]  # cloudpickle sends only the globals that bytecode loads
                slots["__globals__"] |= {n: value.__globals__[n] for n in globals_used(value)}
            return reduced
        if isinstance(value, CodeType):  # cloudpickle drops the file name, which tracebacks need
            return marshal.loads, (marshal.dumps(value),)
        if isinstance(value, type):
            reduced = super().reducer_override(value)
            if reduced is NotImplemented or len(reduced) < 6:
                return reduced
            _defined_here.setdefault(value, True)
            return (*reduced[:5], partial(_fill_class, reduced[5]))
        if isinstance(value, TaskError):
            return _rebuild_failure, _failure_parts(value.error)
        if isinstance(value, ModuleType) and type(value) is not ModuleType:
            name = vars(value).get("__name__", "")  # cloudpickle knows only plain modules
            return (import_module, (name,)) if sys.modules.get(name) is value else NotImplemented
        if type(value) is object and (home := home_of_marker(value)):
            return marker_at, home
        if type(value).__name__ in ("Random", "RandomState"):
            for module, generator in global_generators().items():
                if value is generator:  # a copy would repeat its draws
                    return global_generator, (module,)
        if _is_arrow_slice(value):  # Arrow would pickle all that it is a slice of
            import pyarrow as pa

            whole = pa.concat_batches if isinstance(value, pa.RecordBatch) else pa.concat_arrays
            return whole([value]).__reduce_ex__(5)
        grows = _grows_in_use(type(value)) and type(value) not in self.dispatch_table
        if id(type(value)) in _by_name:
            _ordinary[id(type(value))] = grows
        return _as_it_is_now(value) if grows else NotImplemented


class CarriesState:
    """A function that brings the state of all that it holds, which is therefore not noted."""


class _DataPickler(Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, _DEFINITIONS):
            met_in_data.note(value)
        return Pickler.reducer_override(self, value)


class _CopyingPickler(_DataPickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return value.__reduce__()  # or else one in read-only memory would stay read-only
        return super().reducer_override(value)


def _goes_by_name(value: type | FunctionType) -> bool:
    """Whether it is plainly dryas's own. To ask cloudpickle would take much of an empty round."""
    module, name = value.__module__ or "", value.__qualname__
    return module.startswith("dryas.") and getattr(sys.modules.get(module), name, None) is value


def _reduced_array(array: Any) -> Any:
    """NumPy's own way takes several times as long over a small one, above all over its type."""
    dtype, flags = array.dtype, array.flags
    is_plain = dtype.kind in "biufc" and dtype.metadata is None and flags.forc
    if not (is_plain and 0 < array.nbytes < LARGE_BUFFER):
        return NotImplemented
    memory = pickle.PickleBuffer(array)
    return np.ndarray, (array.shape, dtype.str, memory, 0, None, "F" if flags.fnc else "C")


def _grows_in_use(cls: type) -> bool:
    if (grows := _growing.get(cls)) is None:
        members = [each for base in cls.__mro__ for each in list(vars(base).values())]
        grows = _growing[cls] = any(type(each) is cached_property for each in members)
    return grows


def _as_it_is_now(value: Any) -> Any:
    """Other threads may go on using the value, and a dict must not grow while it is pickled."""
    reduced = value.__reduce_ex__(5)
    if isinstance(reduced, tuple) and len(reduced) > 2 and type(reduced[2]) is dict:
        return *reduced[:2], reduced[2].copy(), *reduced[3:]
    return reduced


def _is_arrow_slice(value: Any) -> bool:
    arrow = if_imported("pyarrow")
    is_arrow = arrow is not None and isinstance(value, arrow.RecordBatch | arrow.Array)
    return is_arrow and 2 * value.nbytes + 1024 < value.get_total_buffer_size()


def _fill_class(fill: Callable[[type, Any], None], cls: type, state: Any) -> None:
    """A class that comes home keeps its own methods; cloudpickle would put copies in."""
    if not _defined_here.setdefault(cls, False):
        fill(cls, state)


def _name_the_culprit(functions: list[FunctionType], error: Exception) -> str:
    for function in reversed(functions):
        for name, value in captured_values(function):
            if not isinstance(value, FunctionType) and not _pickles(value):
                code = function.__code__
                return (
                    f"{function.__name__} at {code.co_filename}:{code.co_firstlineno} captures "
                    f"the variable {name!r}, a {type(value).__name__}, which cannot be sent to "
                    f"another process ({error}); create it inside the function"
                )
    return f"a value cannot be sent to another process ({error}); use one that can be pickled"


def _pickles(value: object) -> bool:
    try:
        cloudpickle.dumps(value)
    except Exception:
        return False
    return True


class _ErrorPickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, TracebackType):
            return traceback_of, (frames_of(value),)
        return super().reducer_override(value)


def _failure_parts(error: BaseException) -> tuple[Any, ...]:
    """The exception whole if it survives a round trip, and otherwise its type and its words."""
    from tblib import pickling_support

    pickling_support.install(error)
    try:
        _ErrorPickler(stream := io.BytesIO()).dump(error)
        pickle.loads(whole := stream.getvalue())
    except Exception:
        notes, frames = getattr(error, "__notes__", []), frames_of(error.__traceback__)
        return None, type(error), str(error), notes, frames
    return whole, type(error), "", getattr(error, "__notes__", []), None


def _rebuild_failure(
    whole: bytes | None, cls: type[BaseException], message: str, notes: list[str], frames: Any
) -> TaskError:
    from tblib import Traceback

    if whole is not None:
        error = pickle.loads(whole)
    else:
        error = cls.__new__(cls)
        error.args = (message,)
        if isinstance(frames, dict):  # in a checkpoint of 0.1.0
            frames = frames_of(Traceback.from_dict(frames).as_traceback())
        error.__traceback__ = traceback_of(frames or [])
    if notes:
        error.__notes__ = notes
    return TaskError(error)
