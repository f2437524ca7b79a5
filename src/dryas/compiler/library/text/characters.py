"""The classes of characters, and the methods that test for them.

Beyond ASCII they are the running Python's, whose C functions need no GIL.
"""

from __future__ import annotations

from typing import Any

from dryas.compiler.library.numbers import is_below, usually
from dryas.compiler.library.text.scanning import count_between
from dryas.compiler.library.text.strings import Char, String, Text
from dryas.compiler.lowering.primitives import external, give_up
from dryas.compiler.registry import bounded, extension, outlined

_is_alpha, _is_decimal, _is_digit, _is_numeric, _is_lower, _is_upper, _is_title, _is_printable = (
    external(f"i32 _PyUnicode_Is{name}(i32)")
    for name in "Alpha DecimalDigit Digit Numeric Lowercase Uppercase Titlecase Printable".split()
)
_is_space = external("i32 _PyUnicode_IsWhitespace(i32)")


@bounded
def is_between(code: int, low: int, high: int) -> bool:
    return is_below(code - low, high - low + 1)


def is_alpha(code: int) -> bool:
    return is_between(code | 32, 97, 122) if usually(code < 128) else _is_alpha(code) != 0


def is_decimal(code: int) -> bool:
    return is_between(code, 48, 57) if usually(code < 128) else _is_decimal(code) != 0


def is_digit(code: int) -> bool:
    return is_between(code, 48, 57) if usually(code < 128) else _is_digit(code) != 0


def is_numeric(code: int) -> bool:
    return is_between(code, 48, 57) if usually(code < 128) else _is_numeric(code) != 0


def is_alphanumeric(code: int) -> bool:
    if usually(code < 128):
        return is_between(code | 32, 97, 122) | is_between(code, 48, 57)
    return _is_alpha(code) != 0 or _is_numeric(code) != 0


def is_lower(code: int) -> bool:
    return is_between(code, 97, 122) if usually(code < 128) else _is_lower(code) != 0


def is_upper(code: int) -> bool:
    return is_between(code, 65, 90) if usually(code < 128) else _is_upper(code) != 0


def is_title(code: int) -> bool:
    return code >= 128 and _is_title(code) != 0


def is_printable(code: int) -> bool:
    return is_between(code, 32, 126) if usually(code < 128) else _is_printable(code) != 0


def is_space(code: int) -> bool:
    if usually(code < 128):
        return is_between(code, 9, 13) | is_between(code, 28, 32)
    return _is_space(code) != 0


def is_plain_space(byte: int) -> bool:
    """As `bytes`, `int` and `float` have it."""
    return is_between(byte, 9, 13) | (byte == 32)


def _is_in_names(code: int) -> bool:
    return is_alphanumeric(code) or code == ord("_")


def is_line_break(code: int) -> bool:
    return is_between(code, 10, 13) or is_between(code, 28, 30) or code in (0x85, 0x2028, 0x2029)


@extension
class _Testing(String):
    def letter_at(self, offset: int) -> tuple[int, int]:
        """As `code_at`; but a byte beyond ASCII is in no class, as NUL is in none."""
        code, size = self.code_at(offset)
        return (code, size) if isinstance(self, Text) else (code * (code < 128), 1)

    def is_all(self, test: Any) -> bool:
        return test(self.code) if isinstance(self, Char) else _is_all(self.view(), test)

    def isalpha(self) -> bool:
        return self.is_all(is_alpha)

    def isalnum(self) -> bool:
        return self.is_all(is_alphanumeric)

    def isdecimal(self) -> bool:
        return self.is_all(is_decimal)

    def isdigit(self) -> bool:
        return self.is_all(is_digit)

    def isnumeric(self) -> bool:
        return self.is_all(is_numeric)

    def isspace(self) -> bool:
        return self.is_all(is_space if isinstance(self, Text) else is_plain_space)

    def isprintable(self) -> bool:
        return not self.size or self.is_all(is_printable)

    def isidentifier(self) -> bool:
        if not self.is_bytewise:
            give_up("a name is not in ASCII")
        return self.is_all(_is_in_names) and not is_digit(self.data[0])

    def isascii(self) -> bool:
        if isinstance(self, Text):
            return self.is_ascii
        return count_between(self.data, self.size, 128, 127) == 0

    def islower(self) -> bool:
        if isinstance(self, Char):
            return is_lower(self.code)
        return _has_one_case(self.view(), is_lower, is_upper)

    def isupper(self) -> bool:
        if isinstance(self, Char):
            return is_upper(self.code)
        return _has_one_case(self.view(), is_upper, is_lower)

    def istitle(self) -> bool:
        return _is_titled(self.view())


@outlined
@bounded
def _is_all(string: String, test: Any) -> bool:
    at = 0
    while at < string.size:
        code, size = string.letter_at(at)
        if not test(code):
            return False
        at += size
    return at > 0


@outlined
@bounded
def _has_one_case(string: String, is_wanted: Any, is_other: Any) -> bool:
    at, has_any = 0, False
    while at < string.size:
        code, size = string.letter_at(at)
        if is_wanted(code):
            has_any = True
        elif is_other(code) or is_title(code):
            return False
        at += size
    return has_any


@outlined
@bounded
def _is_titled(string: String) -> bool:
    at, has_any, is_in_word = 0, False, False
    while at < string.size:
        code, size = string.letter_at(at)
        is_first, is_later = is_upper(code) or is_title(code), is_lower(code)
        if is_first if is_in_word else is_later:
            return False
        at, has_any, is_in_word = at + size, has_any | is_first, is_first | is_later
    return has_any
