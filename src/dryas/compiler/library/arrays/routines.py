"""Calls LAPACK and pocketfft through NumPy's generalised ufuncs, which take whole matrices."""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np
from numpy.fft import _pocketfft_umath  # type: ignore[attr-defined]
from numpy.linalg import _umath_linalg

from dryas.compiler.library.arrays.layouts import Layout, has_warned
from dryas.compiler.library.arrays.native import inner_loop
from dryas.compiler.library.arrays.scalars import WARNS, Float64
from dryas.compiler.library.arrays.ufuncs import Loop, loop_of
from dryas.compiler.lowering.primitives import accumulated, each, folded, give_up
from dryas.compiler.lowering.records import count_of, joined, repeated
from dryas.compiler.registry import outlined


class _Routine:
    """As much of a ufunc's `Plan` as `loop_of` needs."""

    is_exact, takes_any_runs, result = False, False, Float64

    def __init__(self, name: str, *kinds: Any) -> None:
        ufunc = (vars(_umath_linalg) | vars(_pocketfft_umath))[name]
        inputs = (np.dtype(each.original) for each in kinds)
        self.inner = inner_loop(ufunc, (*inputs, *[None] * (ufunc.nout - 1)))


_routine_for = folded(cache(_Routine))


def routine(name: Any, *kinds: Any) -> Loop:
    """For inputs of these kinds."""
    return loop_of(_routine_for(name, *kinds))


def run_once(loop: Loop, lengths: Any, *operands: Any) -> None:
    run_on(loop, lengths, operands)


def run_on(loop: Loop, lengths: Any, operands: Any) -> None:
    """The lengths are those that its signature names, and the operands are layouts."""
    strides = accumulated(_and_strides, repeated(0, count_of(operands)), operands)
    run(loop, each(_address_of, operands), joined((1,), lengths), strides)


def _address_of(layout: Layout) -> int:
    return layout.address


def _and_strides(so_far: Any, layout: Layout) -> Any:
    return joined(so_far, layout.strides)


@outlined
def run(loop: Loop, addresses: Any, lengths: Any, strides: Any) -> None:
    """A routine tells of a failure, such as a singular matrix, as it does of a NaN."""
    has_warned()
    loop.call(addresses, lengths, strides)
    if has_warned():
        give_up(WARNS)
