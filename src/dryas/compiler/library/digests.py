"""`hashlib` and `zlib`'s checksums, by way of the C libraries that Python itself calls."""

from __future__ import annotations

import ctypes
import hashlib
import sys
import zlib
from contextlib import suppress
from typing import Any

from dryas.compiler.library.text.binary import Binary, Bytes
from dryas.compiler.lowering.memory import allocate
from dryas.compiler.lowering.primitives import copy_bytes, external, give_up, scratch
from dryas.compiler.lowering.traps import TOO_MUCH_MEMORY
from dryas.compiler.registry import SYMBOLS, implements, stands_for

_CONTEXT_WORDS = 27  # OpenSSL's largest, which is SHA-512's
_LONGEST = 2**31  # bytes that zlib takes in one call


def _from_module(module: str, declaration: str) -> Any:
    """A function of a library that this extension module is linked to."""
    name = declaration.partition("(")[0].split()[-1]
    library = ctypes.CDLL(getattr(sys.modules[module], "__file__", None))
    SYMBOLS[name] = ctypes.cast(getattr(library, name), ctypes.c_void_p).value or 0
    return external(declaration, is_pure=False)


class _Algorithm:
    def __init__(self, name: str) -> None:
        self.name, self.size = name, hashlib.new(name).digest_size
        self.begin = _from_module("_hashlib", f"i32 {name.upper()}_Init(ptr)")
        self.add = _from_module("_hashlib", f"i32 {name.upper()}_Update(ptr, ptr, i64)")
        self.finish = _from_module("_hashlib", f"i32 {name.upper()}_Final(ptr, ptr)")


@stands_for(type(hashlib.sha256()))
class Hash:
    def __init__(self, algorithm: _Algorithm) -> None:
        self.algorithm, self.context = algorithm, allocate("i8", _CONTEXT_WORDS)
        algorithm.begin(self.context)

    def update(self, data: Binary, /) -> None:
        self.algorithm.add(self.context, data.data, data.size)

    def digest(self) -> Bytes:
        algorithm, context = self.algorithm, scratch("i8", _CONTEXT_WORDS)
        copy_bytes(context, self.context, 8 * _CONTEXT_WORDS)
        algorithm.finish(data := allocate("u1", algorithm.size), context)
        return Bytes(data, algorithm.size)

    def hexdigest(self) -> Any:
        return self.digest().hex()


def _constructor(algorithm: _Algorithm) -> Any:
    def new(data: Binary = b"", /, *, usedforsecurity: bool = True) -> Hash:  # type: ignore[assignment]
        made = Hash(algorithm)
        made.update(data)
        return made

    return new


def _checksum(function: Any, first: int) -> Any:
    def checksum(data: Binary, value: int = first, /) -> int:
        if data.size >= _LONGEST:
            give_up(TOO_MUCH_MEMORY)
        # For no data at all, zlib would give its first value in place of this one.
        return function(value & 0xFFFFFFFF, data.data if data.size else scratch("u1", 1), data.size)

    return checksum


# What this Python's libraries lack or forbid is left to it.
for _name in ("md5", "sha1", "sha224", "sha256", "sha384", "sha512"):
    with suppress(KeyError, AttributeError, ValueError):
        implements(getattr(hashlib, _name))(_constructor(_Algorithm(_name)))
for _name, _first in (("crc32", 0), ("adler32", 1)):
    with suppress(AttributeError):
        _function = _from_module("zlib", f"i64 {_name}(i64, ptr, i32)")
        implements(getattr(zlib, _name))(_checksum(_function, _first))
