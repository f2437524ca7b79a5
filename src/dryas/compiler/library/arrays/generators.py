"""`np.random.default_rng(seed)`. It is seeded here, and NumPy's C functions draw from it."""

from __future__ import annotations

import ctypes
from functools import cache
from typing import Any

import numpy as np
from numpy.random import _generator

from dryas.compiler.library.arrays.bins import search_sorted
from dryas.compiler.library.arrays.layouts import MISFIT, allocated, room_for_one
from dryas.compiler.library.arrays.making import arange, as_array, integer, shape_from, zeros
from dryas.compiler.library.arrays.native import Symbol, address_of, call_at
from dryas.compiler.library.arrays.ndarray import (
    Array,
    contiguous,
    copy_by_rows,
    flat,
    function,
    is_scalar,
    items_of,
    new_array,
    require_writable,
)
from dryas.compiler.library.arrays.scalars import (
    Float64,
    Int64,
    for_each_type,
    load,
    store,
)
from dryas.compiler.library.numbers import is_below
from dryas.compiler.lowering.memory import allocate
from dryas.compiler.lowering.primitives import address, folded, give_up, pointer, unsupported
from dryas.compiler.registry import bounded, outlined, rarely, stands_for

_BAD_PARAMETER = "a parameter of the distribution is out of range"
_LOW = 0xFFFFFFFF
_POOL = 4  # words of 32 bits, in a `SeedSequence`
# In words from the start of a `bitgen_t`: PCG64's header, its state, and the binomial's notes.
_HEADER, _STATE, _NOTES, _WORDS = 6, 8, 12, 32


@cache
def _symbols() -> dict[str, Symbol]:
    """The functions of a `bitgen_t`, if a sample of one is laid out as it is here."""
    sample = np.random.PCG64(1)
    words = (ctypes.c_uint64 * 5).from_address(sample.ctypes.bit_generator.value)
    state = ctypes.c_uint64.from_address(words[0]).value
    wanted = sample.state["state"]
    if ctypes.string_at(state, 32) != (wanted["inc"] << 128 | wanted["state"]).to_bytes(
        32, "little"
    ):
        raise NotImplementedError("this NumPy keeps a generator's state in another way")
    names = ("next_uint64", "next_uint32", "next_double", "next_raw")
    return {name: Symbol(name, word) for name, word in zip(names, words[1:], strict=True)}


@folded
def c_symbol(name: str) -> Symbol:
    if name in _symbols():
        return _symbols()[name]
    found = getattr(ctypes.CDLL(_generator.__file__), name)
    return Symbol(name, ctypes.cast(found, ctypes.c_void_p).value)


@bounded
def _hashed(word: int, multiplier: int, step: int) -> tuple[int, int]:
    """And the next multiplier."""
    following = multiplier * step & _LOW
    word = (word ^ multiplier) * following & _LOW
    return word ^ word >> 16, following


@rarely
@bounded
def _seeded(entropy: Any, count: int) -> int:
    """The address of a `bitgen_t`, from words of 32 bits, as a `SeedSequence` mixes them."""
    pool, multiplier, at = allocate("i8", 3 * _POOL), 0x43B0D7E5, 0
    while at < _POOL:
        pool[at], multiplier = _hashed(entropy[at] if at < count else 0, multiplier, 0x931E8875)
        at += 1
    at = 0
    while at < _POOL * (count if count > _POOL else _POOL):
        source, target = at >> 2, at & 3
        if source != target:
            word = pool[source] if source < _POOL else entropy[source]
            word, multiplier = _hashed(word, multiplier, 0x931E8875)
            word = (0xCA01F9DD * pool[target] - 0x4973F715 * word) & _LOW
            pool[target] = word ^ word >> 16
        at += 1
    halves, multiplier, at = pointer("u4", pool + _POOL), 0x8B51F9DD, 0
    while at < 2 * _POOL:
        halves[at], multiplier = _hashed(pool[at & 3], multiplier, 0x58F38DED)
        at += 1
    return _started(pool + _POOL)


@bounded
def _started(seed: Any) -> int:
    """The seed is PCG64's state and then its stream, each with its high word first."""
    start = allocated((_WORDS,), 8).address
    words, at = pointer("i8", start), 0
    while at < _WORDS:
        words[at] = 0
        at += 1
    words[0], words[_HEADER] = start + 8 * _HEADER, start + 8 * _STATE
    words[1], words[2] = address_of(c_symbol("next_uint64")), address_of(c_symbol("next_uint32"))
    words[3], words[4] = address_of(c_symbol("next_double")), address_of(c_symbol("next_raw"))
    low, high = seed[3] << 1 | 1, seed[2] << 1 | (seed[3] < 0)
    words[_STATE + 2], words[_STATE + 3] = low, high
    words[_STATE], words[_STATE + 1] = low + seed[1], high + seed[0] + is_below(low + seed[1], low)
    call_at(int, words[1], words[0])
    return start


@function(np.random.default_rng)
def default_rng(seed: Any) -> Generator:
    seeds = seed if isinstance(seed, (list, tuple)) else (integer(seed),)
    entropy, count = allocate("i8", 2 * len(seeds)), 0
    for each in seeds:
        if (number := integer(each)) < 0:
            raise ValueError
        entropy[count], entropy[count + 1] = number & _LOW, number >> 32
        count += 1 + (number > _LOW)
    return Generator(_seeded(entropy, count))


def require_in_range(is_in_range: bool) -> None:
    if not is_in_range:
        give_up(_BAD_PARAMETER)


@stands_for(np.random.Generator)
class Generator:
    def __init__(self, bits: int) -> None:
        self.start = pointer("u1", bits)  # which keeps its memory, as an int would not

    @property
    def bits(self) -> int:
        return address(self.start)

    @for_each_type
    @bounded
    def drawn(self, name: Any, result: Any, size: Any, *parameters: Any) -> Any:
        draw = address_of(c_symbol(name))
        if size is None:
            return call_at(result, draw, self.bits, *parameters)
        made, at = new_array(Float64 if result is float else Int64, shape_from(size)), 0
        while at < made.size:
            items_of(made)[at] = call_at(result, draw, self.bits, *parameters)
            at += 1
        return made

    @property
    def notes(self) -> int:
        """Where NumPy keeps what it has worked out for the last binomial."""
        return self.bits + 8 * _NOTES

    def random(self, size: Any = None) -> Any:
        return self.drawn("random_standard_uniform", float, size)

    def standard_normal(self, size: Any = None) -> Any:
        return self.drawn("random_standard_normal", float, size)

    def standard_exponential(self, size: Any = None) -> Any:
        return self.drawn("random_standard_exponential", float, size)

    def standard_cauchy(self, size: Any = None) -> Any:
        return self.drawn("random_standard_cauchy", float, size)

    @for_each_type
    def integers(
        self, low: Any, high: Any = None, size: Any = None, *, endpoint: bool = False
    ) -> Any:
        first, stop = (0, integer(low)) if high is None else (integer(low), integer(high))
        span = stop - first - (not endpoint)
        require_in_range(span >= 0)
        fill = address_of(c_symbol("random_bounded_uint64_fill"))
        if size is None:
            call_at(None, fill, self.bits, first, span, 1, 0, drawn := room_for_one())
            return Int64(load(Int64, drawn))
        made = new_array(Int64, shape_from(size))
        call_at(None, fill, self.bits, first, span, made.size, 0, made.layout.address)
        return made

    @for_each_type
    def choice(self, a: Any, size: Any = None, replace: bool = True, p: Any = None) -> Any:
        items = None if is_scalar(a) else as_array(a)
        count = integer(a) if items is None else items.length
        if not replace:
            if p is not None or size is None:
                give_up("it draws without replacement, and with weights or no size")
            chosen = new_array(Int64, shape_from(size))
            _draw_distinct(self, count, flat(chosen))
        elif p is None:
            chosen = self.integers(0, count, size)
        else:
            chosen = search_sorted(_thresholds(as_array(p), count), self.random(size), "right")
        if items is None:
            return chosen.value if size is None else chosen
        if items.ndim > 1 and size is None:
            unsupported("")
        return (items if items.ndim == 1 else contiguous(items))[chosen]

    @for_each_type
    def permutation(self, x: Any) -> Array:
        self.shuffle(made := arange(integer(x)) if is_scalar(x) else copy_by_rows(as_array(x)))
        return made

    @bounded
    def shuffle(self, x: Array) -> None:
        require_writable(x)
        at = x.length - 1 if x.ndim == 1 else unsupported("")
        start, stride = x.layout.address, x.layout.strides[0]
        while at > 0:
            one = start + stride * at
            other = start + stride * self.drawn("random_interval", int, None, at)
            kept = load(x.kind, one)
            store(x.kind, one, load(x.kind, other))
            store(x.kind, other, kept)
            at -= 1


@outlined
@bounded
def _draw_distinct(generator: Generator, count: int, made: Array) -> None:
    """Floyd's algorithm, and then a shuffle."""
    require_in_range(made.length <= count and count > 0)
    if count > 10_000 and made.length > count // 50:
        give_up("it draws a large share of many items")  # for which NumPy has another algorithm
    slots, items = zeros(2 * made.length + 1, int), items_of(made)
    for at in range(made.length):
        last = count - made.length + at
        items[at] = _up_to(generator, last)
        if not _is_new(slots, items[at]):
            items[at] = last
            _is_new(slots, last)
    for at in range(made.length - 1, 0, -1):
        other = _up_to(generator, at)
        items[at], items[other] = items[other], items[at]


def _up_to(generator: Generator, last: int) -> int:
    return generator.drawn("random_bounded_uint64", int, None, 0, last, 0, 0)


@bounded
def _is_new(slots: Array, number: int) -> bool:
    """It adds the number to this hash table, in which 0 marks a free slot."""
    at = number % slots.length
    while (found := items_of(slots)[at]) != 0 and found != number + 1:
        at = (at + 1) % slots.length
    items_of(slots)[at] = number + 1
    return found == 0


def _thresholds(shares: Array, count: int) -> Any:
    if shares.kind is not Float64 or shares.ndim != 1:
        unsupported("")
    if shares.length != count:
        give_up(MISFIT)
    totals = shares.cumsum()
    require_in_range(count > 0 and shares.min().value >= 0.0 and abs(totals[-1].value - 1.0) < 1e-9)
    return totals / totals[-1]
