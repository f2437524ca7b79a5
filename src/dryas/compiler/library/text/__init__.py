"""`str`, `bytes` and `bytearray`. Most modules here add one family of methods to their classes."""

from dryas.compiler.library.text.binary import Binary, Bytes
from dryas.compiler.library.text.scanning import compare_bytes, hash_bytes
from dryas.compiler.library.text.strings import Char, Str, Text, text_at
from dryas.compiler.library.text.utf8 import decoded
from dryas.compiler.library.text.writer import Writer

__all__ = [
    "Binary",
    "Bytes",
    "Char",
    "Str",
    "Text",
    "Writer",
    "compare_bytes",
    "decoded",
    "hash_bytes",
    "text_at",
]
