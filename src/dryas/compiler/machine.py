"""From assembly to machine code for this process's CPU, by way of LLVM or of the disk."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Callable, Iterable
from functools import cache
from hashlib import sha256
from typing import Any

import llvmlite
from llvmlite import binding

from dryas.compiler.ir import NotCompiledError
from dryas.compiler.registry import SYMBOLS, UNITS
from dryas.compiler.stack import require_a_large_stack
from dryas.system import machine_code

# An entry releases the GIL itself, so that ctypes passes on an exception that Ctrl-C leaves.
_ENTRY = ctypes.PYFUNCTYPE(ctypes.c_int64, ctypes.c_void_p, ctypes.c_void_p)
_MOST_KEPT = 10_000  # functions on disk, of some 10 kB each

_linked_engines: list[Any] = []  # any function may call their code, so none is ever freed


class MachineCode:
    def __init__(
        self,
        assembly: str,
        externals: Iterable[str],
        translate: Callable[[str], bytes] | None = None,
    ) -> None:
        self._engine = _loaded(assembly, externals, translate or _kept)
        self.open, self.run = (
            _ENTRY(self._engine.get_function_address(each)) for each in ("open", "run")
        )


def _loaded(assembly: str, externals: Iterable[str], translate: Callable[[str], bytes]) -> Any:
    for name in externals:
        _link(name)
    code = translate(assembly)
    # In the global context: the collector of cycles might free any other before the engine.
    engine = binding.create_mcjit_compiler(binding.parse_assembly(""), _target())
    engine.add_object_file(binding.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return engine


@cache
def _cpu() -> tuple[str, str, str]:
    """Numba's settings choose another for its kernels, and so for these too."""
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    name = os.environ.get("NUMBA_CPU_NAME")
    features = os.environ.get(
        "NUMBA_CPU_FEATURES", "" if name else binding.get_host_cpu_features().flatten()
    )
    return binding.get_process_triple(), name or binding.get_host_cpu_name(), features


def has_fma() -> bool:
    """Whether one instruction works out `a * b + c` with one rounding."""
    triple, _, features = _cpu()
    return triple.startswith(("aarch64", "arm64")) or "+fma" in features.split(",")


def divides_slowly() -> bool:
    """Before Ice Lake, Intel's CPUs divide two ints several times as slowly as two floats."""
    return _cpu()[1].startswith(("haswell", "broadwell", "skylake", "cascadelake", "cooperlake"))


def _target(level: int = 2) -> Any:
    triple, name, features = _cpu()
    return binding.Target.from_triple(triple).create_target_machine(name, features, level, jit=True)


@cache
def _link(name: str) -> None:
    """LLVM would end the process over a function that it could not find."""
    if name in UNITS:
        _linked_engines.append(engine := _loaded(*UNITS[name], _kept))
        binding.add_symbol(name, engine.get_function_address("unit"))
        return
    if (function := SYMBOLS.get(name) or getattr(ctypes.CDLL(None), name, None)) is None:
        raise NotCompiledError(f"this Python has no C function {name}")
    binding.add_symbol(name, ctypes.cast(function, ctypes.c_void_p).value)


def _kept(assembly: str) -> bytes:
    name = sha256(repr((assembly, _cpu(), llvmlite.__version__)).encode()).hexdigest()[:32]
    if (code := machine_code.load(f"{name}.function")) is None:
        machine_code.save(f"{name}.function", code := translated(assembly))
        if name.startswith("0"):  # now and then
            machine_code.keep_newest(".function", _MOST_KEPT)
    return code


def translated(assembly: str, *, is_optimised: bool = True) -> bytes:
    """An object file."""
    require_a_large_stack()
    target = _target(2 * is_optimised)
    module = binding.parse_assembly(assembly, binding.create_context())
    module.triple, module.data_layout = target.triple, str(target.target_data)
    module.verify()
    if is_optimised:
        options = binding.create_pipeline_tuning_options(speed_level=2)
        options.loop_interleaving = False
        passes = binding.create_pass_builder(target, options)
        passes.getModulePassManager().run(module, passes)
    return bytes(target.emit_object(module))
