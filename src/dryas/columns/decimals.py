"""Columns of `Decimal`s, as whole numbers and powers of ten."""

from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dryas.columns.arrow import Arrow, pa
from dryas.columns.batches import to_array
from dryas.columns.kinds import Built, Coded, Column, Mixed, Numbers, Objects, Repeated
from dryas.columns.records import Records


class Scaled(NamedTuple):
    """Row i is `coefficients[i] * 10**exponent`, and none is a zero with a minus."""

    coefficients: NDArray[np.int64]
    exponent: int

    def column(self) -> Column:
        others = (Repeated(each, len(self.coefficients)) for each in (self.exponent, False))
        return Built(Decimal, from_plain, Records.of_tuples(Numbers(self.coefficients), *others))


def to_plain(number: Decimal) -> tuple[int, int, bool] | None:
    """Its coefficient, its exponent, and whether it is a zero with a minus."""
    sign, digits, exponent = number.as_tuple()
    if not isinstance(exponent, int) or len(digits) > 18 or abs(exponent) > 100:
        return None
    return int(Decimal((sign, digits, 0))), exponent, bool(sign) and not number


def from_plain(plain: tuple[int, int, bool]) -> Decimal:
    return Decimal(f"{'-' * plain[2]}{plain[0]}E{plain[1]}")


def lifted(column: Column) -> Column:
    """In arrays, if it holds only decimals that fit."""
    parts = column.parts if isinstance(column, Mixed) else [column]
    if not any(isinstance(each, Objects) and each.types == {Decimal} for each in parts):
        return column
    plain: list[Any] = [to_plain(each) if type(each) is Decimal else None for each in column]
    if None in plain:
        return column
    fields = (Numbers(np.array(each)) for each in zip(*plain, strict=True))
    return Built(Decimal, from_plain, Records.of_tuples(*fields))


def scaled(column: Column) -> Scaled | None:
    """If it holds decimals that all have one exponent, and fit."""
    if isinstance(column, Coded) and (few := scaled(column.values)):
        return few._replace(coefficients=few.coefficients.take(column.codes))
    if isinstance(column, Arrow) and pa.types.is_decimal(kind := column.array.type):
        width, array = kind.byte_width, column.array
        words = np.frombuffer(array.buffers()[1] or b"", f"i{min(width, 8)}")
        words = words.reshape(-1, max(1, width // 8))[array.offset :][: len(array)]
        fits = kind.precision <= 18 or (words[:, 1:] == words[:, :1] >> 63).all()
        is_whole = fits and not array.null_count
        return Scaled(words[:, 0].astype(np.int64, copy=False), -kind.scale) if is_whole else None
    if not (isinstance(column, Built) and column.cls is Decimal and len(column)):
        return None
    plain: Any = column.plain
    if not isinstance(plain, Records):
        return None
    coefficients, exponents, minuses = map(_numbers, plain.fields)
    is_alike = exponents.min() == exponents.max() and not minuses.any()
    return Scaled(coefficients, int(exponents[0])) if is_alike else None


def _numbers(column: Column) -> NDArray[Any]:
    return np.array([column.value]) if isinstance(column, Repeated) else to_array(column)
