"""Makes a Python function of the code that Numba compiled, without importing Numba.

That code calls only Python's C API and three of Numba's extension modules, which load by
themselves. Their names and their tables of helpers are private to Numba.
"""

import builtins
import ctypes
import pickle
import sys
from collections.abc import Callable
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from typing import Any, NamedTuple

from llvmlite import binding

from dryas.kernels.target import TRIPLE

# The code unpickles `ndarray` whenever it returns an array, for which Numba's own helper would
# import Numba. This one also runs no bytecode, so Ctrl-C cannot strike in the middle of a return.
_UNPICKLE = """
@dryas_unpickle = external global i8
declare ptr @PyBytes_FromStringAndSize(ptr, i64)
declare ptr @PyObject_CallOneArg(ptr, ptr)
declare void @Py_DecRef(ptr)

define ptr @numba_unpickle(ptr %data, i32 %size, ptr %digest) {
  %length = zext i32 %size to i64
  %pickled = call ptr @PyBytes_FromStringAndSize(ptr %data, i64 %length)
  %value = call ptr @PyObject_CallOneArg(ptr @dryas_unpickle, ptr %pickled)
  call void @Py_DecRef(ptr %pickled)
  ret ptr %value
}
"""
_unpickle = cache(pickle.loads)


class ObjectCode(NamedTuple):
    object_file: bytes
    entry: str  # the symbol of the function that takes and returns Python's objects
    environment: str  # the symbol of its pointer to the constants
    constants: list[Any]  # the dtypes of the arrays that it returns


def linked(name: str, code: ObjectCode) -> Callable[..., Any]:
    """In an engine of its own, since unlike code from two processes may have the same symbols."""
    _define_symbols()
    machine = binding.Target.from_triple(TRIPLE).create_target_machine(opt=0, jit=True)
    engine = binding.create_mcjit_compiler(binding.parse_assembly(_UNPICKLE), machine)
    engine.add_object_file(binding.ObjectFileRef.from_data(code.object_file))
    engine.finalize_object()

    functions = _extension("_dynfunc")
    environment = functions.Environment({})
    environment.consts.extend(code.constants)
    pointer = ctypes.c_void_p.from_address(engine.get_global_value_address(code.environment))
    pointer.value = id(environment)
    entry = engine.get_function_address(code.entry)
    return functions.make_function(builtins, name, "", entry, environment, engine)  # type: ignore[no-any-return]


def numba_folder() -> Path:
    if (spec := find_spec("numba")) is None or spec.origin is None:
        raise ModuleNotFoundError("No module named 'numba'", name="numba")
    return Path(spec.origin).parent


@cache
def _define_symbols() -> None:
    """As Numba does when it is imported, so it makes no difference which of the two comes first."""
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    runtime = _extension("core.runtime._nrt_python")
    runtime.memsys_use_cpython_allocator()
    helpers = _extension("_helperlib").c_helpers | _extension("_dynfunc").c_helpers
    classes = (each for each in vars(builtins).values() if isinstance(each, type))
    symbols = {
        **{f"NRT_{name}": address for name, address in runtime.c_helpers.items()},
        **{f"numba_{name}": address for name, address in helpers.items()},
        **{f"PyExc_{each.__name__}": id(each) for each in classes if issubclass(each, Exception)},
        "dryas_unpickle": id(_unpickle),
    }
    for name, address in symbols.items():
        binding.add_symbol(name, address)


@cache
def _extension(path: str) -> Any:
    name, folder = f"numba.{path}", numba_folder().joinpath(*path.split(".")[:-1])
    if name in sys.modules:
        return sys.modules[name]
    spec: Any = PathFinder.find_spec(name, [str(folder)])
    spec.loader.exec_module(module := module_from_spec(spec))
    sys.modules.pop(name, None)  # or Numba's own import would not bind it in its package
    return module
