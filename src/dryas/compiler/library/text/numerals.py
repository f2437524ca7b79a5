"""`int` and `float` of a string."""

from __future__ import annotations

from typing import Any, NoReturn

from dryas.compiler.library.formatting.decimals import log2_of_ten_to, times_ten_to
from dryas.compiler.library.numbers import (
    FLOAT_TENS,
    INFINITY,
    bits_of,
    divided,
    float_with_bits,
    is_below,
    leading_zeros,
    shifted_right,
    trailing_zeros,
    unsigned_quotient,
    unsigned_remainder,
    unsigned_size,
)
from dryas.compiler.library.text.characters import is_between, is_plain_space
from dryas.compiler.library.text.scanning import short_word
from dryas.compiler.library.text.strings import Char, String
from dryas.compiler.lowering.memory import allocate
from dryas.compiler.lowering.primitives import external, give_up, pointer, select
from dryas.compiler.registry import bounded, extension, outlined, rarely

_FEWEST_DIGITS_REFUSED = 640  # whatever `sys.set_int_max_str_digits` says
_MANY_DIGITS = "a number has very many digits"
_EACH_BYTE = 0x0101010101010101
_TOP_BITS = 0x80 * _EACH_BYTE - 2**64
_NAN = float("nan")
_INF, _NOT_A_NUMBER, _INFINITY = (
    int.from_bytes(word, "big") for word in (b"inf", b"nan", b"infinity")
)

_strtod = external("double strtod(ptr, ptr)", is_pure=False)


@extension
class _Numerals(String):
    def parsed_as_int(self, base: int = 10) -> int:
        if base != 10:
            return _int_in_base(self.numeral(), self.size, base)
        if isinstance(self, Char) and is_between(self.code, 48, 57):
            return self.code & 15
        return _int(self.numeral(), self.size)

    def parsed_as_float(self) -> float:
        return _float(self.numeral(), self.size)

    def numeral(self) -> Any:
        if not self.is_bytewise:
            give_up("a number is not written in ASCII")
        return self.data


@bounded
def _trimmed(data: Any, size: int) -> tuple[int, int, bool]:
    """Where a number starts, after its sign; where it stops; and whether it is negative."""
    at = 0
    while size and is_plain_space(data[size - 1]):
        size -= 1
    if not size:
        raise ValueError
    while is_plain_space(data[at]):
        at += 1
    is_negative = data[at] == ord("-")
    return at + (is_negative | (data[at] == ord("+"))), size, is_negative


@bounded
def _digits(data: Any, at: int, size: int, number: int) -> tuple[int, int]:
    """Where they stop, and the number with them put after it."""
    while at < size and is_below(digit := data[at] - ord("0"), 10):
        at, number = at + 1, 10 * number + digit
    return at, number


@bounded
def _unsigned(data: Any, size: int) -> tuple[int, int, bool]:
    """Of a numeral that fits a word: that and its size, without any minus; and if it had one."""
    word = short_word(data, size)
    is_negative = word & 0xFF == ord("-")
    return shifted_right(word, 8 * is_negative), size - is_negative, is_negative


@bounded
def _value_of(word: int, size: int) -> int:
    """-1 unless it has digits alone. They are added in pairs, with no loop to mispredict."""
    digits = (word ^ ord("0") * _EACH_BYTE) << (64 - 8 * size & 63)
    if (digits | digits + (0x80 - 10) * _EACH_BYTE) & _TOP_BITS or not size:
        return -1
    twos = digits * 10 + (digits >> 8) & 0x00FF00FF00FF00FF
    fours = twos * 100 + (twos >> 16) & 0x0000FFFF0000FFFF
    return fours * 10_000 + (fours >> 32) & 0xFFFFFFFF


@bounded
def _without_point(word: int, size: int) -> tuple[int, int, int]:
    """The same two, and how many bytes came after the point."""
    others = word ^ ord(".") * _EACH_BYTE
    points = others - _EACH_BYTE & (others ^ -1) & _TOP_BITS  # only the lowest bit is sure
    before = shifted_right(points & 0 - points, 7) - 1
    size -= points != 0
    after = select(points != 0, size - (trailing_zeros(points) >> 3), 0)
    return word & before | shifted_right(word, 8) & (before ^ -1), size, after


@outlined
@bounded
def _int(data: Any, size: int) -> int:
    if is_between(size, 1, 8):
        word, count, is_negative = _unsigned(data, size)
        if (number := _value_of(word, count)) >= 0:
            return select(is_negative, 0 - number, number)
    start, stop, is_negative = _trimmed(data, size)
    at, number = _digits(data, start, stop, 0)
    if at < stop or at == start:
        _reject(data, at, stop)
    if at - start > 19 or number < 0:
        give_up(_MANY_DIGITS)
    return select(is_negative, 0 - number, number)


def _reject(data: Any, at: int, stop: int) -> NoReturn:
    if at < stop and data[at] == ord("_"):
        give_up("a number has an underscore")
    raise ValueError


@outlined
def _int_in_base(data: Any, size: int, base: int) -> int:
    """It counts downward, since there is one more negative int than positive."""
    if base and not 2 <= base <= 36:
        raise ValueError
    if size > _FEWEST_DIGITS_REFUSED:
        give_up(_MANY_DIGITS)
    at, stop, is_negative = _trimmed(data, size)
    follows_digit = must_be_zero = False
    if at + 1 < stop and data[at] == ord("0"):
        letter = data[at + 1] | 32
        named = 16 if letter == ord("x") else 8 if letter == ord("o") else 2 * (letter == ord("b"))
        if named and (base == 0 or base == named):
            at, base, follows_digit = at + 2, named, True
        must_be_zero = base == 0
    number, base = 0, base or 10
    if at == stop or data[stop - 1] == ord("_"):
        raise ValueError
    while at < stop:
        byte, at = data[at], at + 1
        if byte != ord("_") or not follows_digit:
            digit = byte - 48 if byte < 58 else (byte | 32) - 87 if byte | 32 > 96 else -1
            if not is_below(digit, base) or (must_be_zero and digit):
                raise ValueError
            number = number * base - digit
        follows_digit = byte != ord("_")
    return number if is_negative else 0 - number


@outlined
@bounded
def _float(data: Any, size: int) -> float:
    if is_between(size, 1, 8):
        word, count, is_negative = _unsigned(data, size)
        word, count, decimals = _without_point(word, count)
        if (number := _value_of(word, count)) >= 0:
            x = divided(float(number), FLOAT_TENS[decimals])
            return float_with_bits(bits_of(x) | is_negative << 63)
    start, stop, is_negative = _trimmed(data, size)
    at, number = _digits(data, start, stop, 0)
    count, power = at - start, 0
    if at < stop and data[at] == ord("."):
        point = at + 1
        at, number = _digits(data, point, stop, number)
        count, power = count + at - point, point - at
    if not count:
        x = _named_float(data + start, stop - start)
        return select(is_negative, -x, x)
    if at + 1 < stop and data[at] | 32 == ord("e"):
        sign = data[at + 1]
        first = at + 1 + (sign == ord("-") or sign == ord("+"))
        at, exponent = _digits(data, first, stop, 0)
        if at == first:
            raise ValueError
        if at - first > 9:
            give_up(_MANY_DIGITS)
        power += select(sign == ord("-"), 0 - exponent, exponent)
    if at < stop:
        _reject(data, at, stop)
    fits = count <= 19 or _has_few_digits(data + start, count)
    if not fits or (x := _scaled(number, power)) < 0.0:
        x = _scaled_by_c(data + start, count, power)
    return select(is_negative, -x, x)


@bounded
def _has_few_digits(data: Any, count: int) -> bool:
    """Whether at most 19 follow the leading zeros."""
    while count > 19 and (data[0] == ord("0") or data[0] == ord(".")):
        data, count = data + 1, count - (data[0] == ord("0"))
    return count <= 19


@bounded
def _scaled(number: int, power: int) -> float:
    """The float nearest to `number * 10**power`, for an unsigned number; or -1 if in doubt.

    One operation on two exact floats rounds rightly. Otherwise the first 128 bits of the product
    decide, as Eisel and Lemire showed, unless they lie in the very middle of two floats.
    """
    if is_below(number, 2**53) and is_between(power, -22, 22):
        x = float(number)
        return divided(x, FLOAT_TENS[0 - power]) if power < 0 else x * FLOAT_TENS[power]
    if not number or not is_between(power, -307, 288):
        return -1.0
    zeros = leading_zeros(number)
    high, middle = times_ten_to(number << zeros, power)
    shift = 9 + (high < 0)
    halves = shifted_right(high, shift)
    if not middle and halves & 1 and halves << shift == high:
        return -1.0
    exponent = log2_of_ten_to(power) + shift - zeros + 1076
    return float_with_bits((exponent << 52) + (halves + 1 >> 1))


@rarely
@bounded
def _scaled_by_c(digits: Any, count: int, power: int) -> float:
    """It is given no decimal point, since that depends on the locale."""
    plain, at = allocate("u1", count + 15), 0
    while at < count:
        plain[at] = digits[0]
        at, digits = at + (digits[0] != ord(".")), digits + 1
    plain[count], plain[count + 1] = ord("e"), select(power < 0, ord("-"), ord("+"))
    at, power, plain[count + 14] = count + 13, unsigned_size(power), 0
    while at > count + 1:
        plain[at] = ord("0") + unsigned_remainder(power, 10)
        at, power = at - 1, unsigned_quotient(power, 10)
    return _strtod(plain, pointer("u1", 0))


@bounded
def _named_float(data: Any, size: int) -> float:
    word = at = 0
    while at < size <= 8:
        word, at = word << 8 | data[at] | 32, at + 1
    if word == _NOT_A_NUMBER:
        return _NAN
    if word != _INF and word != _INFINITY:
        raise ValueError
    return INFINITY
