"""The methods of a `Generator` that draw from a distribution with parameters."""

from __future__ import annotations

from typing import Any

import numpy as np

from dryas.compiler.library.arrays.decompositions import svd
from dryas.compiler.library.arrays.generators import Generator, require_in_range
from dryas.compiler.library.arrays.layouts import MISFIT, broadcast, padded
from dryas.compiler.library.arrays.making import as_array, integer, shape_from, zeros
from dryas.compiler.library.arrays.ndarray import (
    Array,
    broadcast_copy,
    contiguous,
    items_of,
    new_array,
    transposed,
)
from dryas.compiler.library.arrays.products import matmul
from dryas.compiler.library.arrays.scalars import Float64, Int64, UInt64, for_each_type
from dryas.compiler.library.arrays.shapes import reshaped
from dryas.compiler.library.arrays.ufuncs import are_close, as_operand, most_axes, unary
from dryas.compiler.library.numbers import INFINITY, bits_of, divided, is_finite
from dryas.compiler.lowering.primitives import accumulated, each, give_up, unsupported
from dryas.compiler.lowering.records import count_of, joined, repeated


def _method(definition: Any) -> Any:
    setattr(Generator, definition.__name__, for_each_type(definition))
    return definition


@for_each_type
def _sample(self: Any, name: Any, result: Any, checked: Any, size: Any, *parameters: Any) -> Any:
    """`checked` takes one number for each parameter, and gives the C function's arguments."""
    parameters = each(as_operand, parameters)
    ndim, count = most_axes(parameters), count_of(parameters)
    if ndim == 0:
        return self.drawn(name, result, size, *checked(self, *parameters))
    arrays = each(as_array, parameters)
    layouts = each(_padded, arrays, repeated(ndim, count))
    shape = accumulated(broadcast, repeated(1, ndim), layouts) if size is None else shape_from(size)
    made = new_array(Float64 if result is float else Int64, shape)
    if made.size == 0:
        give_up("it draws nothing")  # but NumPy checks the parameters
    arrays = each(_spread, arrays, repeated(shape, count))
    for at in range(made.size):
        numbers = each(_number_at, arrays, repeated(at, count))
        items_of(made)[at] = self.drawn(name, result, None, *checked(self, *numbers))
    return made


def _padded(a: Array, ndim: Any) -> Any:
    return padded(a.layout, ndim)


def _spread(a: Array, shape: Any) -> Array:
    if a.kind is UInt64:  # which NumPy does not take for a count
        unsupported("")
    return broadcast_copy(a, shape) if a.ndim else a


def _number_at(a: Array, at: int) -> Any:
    return items_of(a)[at if a.ndim else 0]


def _is_not_negative(x: float) -> bool:
    """NumPy takes -0.0 to be negative."""
    return bits_of(x) >= 0 and x == x


def _place_and_scale(_: Any, place: float, scale: float) -> Any:
    require_in_range(_is_not_negative(scale))
    return place, scale


def _scale(_: Any, scale: float) -> Any:
    require_in_range(_is_not_negative(scale))
    return (scale,)


def _positive(_: Any, x: float) -> Any:
    require_in_range(0.0 < x < INFINITY)
    return (x,)


def _start_and_span(_: Any, low: float, high: float) -> Any:
    require_in_range(low < high and is_finite(high - low))
    return low, high - low


def _shape_and_scale(_: Any, shape: float, scale: float) -> Any:
    require_in_range(0.0 < shape < INFINITY and _is_not_negative(scale))
    return shape, scale


def _two_shapes(_: Any, a: float, b: float) -> Any:
    require_in_range(1e-100 < a < 1e100 and 1e-100 < b < 1e100)
    return a, b


def _corners(_: Any, left: float, mode: float, right: float) -> Any:
    require_in_range(left <= mode <= right and left < right)
    return left, mode, right


def _rate(_: Any, rate: float) -> Any:
    require_in_range(_is_not_negative(rate) and rate < 1e18)
    return (rate,)


def _chance(_: Any, p: float) -> Any:
    require_in_range(0.0 < p <= 1.0)
    return (p,)


def _trials(generator: Any, n: int, p: float) -> Any:
    require_in_range(n >= 0 and 0.0 <= p <= 1.0)
    return p, n, generator.notes


def _successes(_: Any, n: float, p: float) -> Any:
    require_in_range(0.0 < n < 1e9 and 1e-6 < p <= 1.0)
    return n, p


def _urn(_: Any, good: int, bad: int, drawn: int) -> Any:
    require_in_range(0 <= good < 10**9 and 0 <= bad < 10**9 and 0 <= drawn <= good + bad)
    return good, bad, drawn


@_method
def uniform(self: Any, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
    return _sample(self, "random_uniform", float, _start_and_span, size, low, high)


@_method
def normal(self: Any, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
    return _sample(self, "random_normal", float, _place_and_scale, size, loc, scale)


@_method
def lognormal(self: Any, mean: Any = 0.0, sigma: Any = 1.0, size: Any = None) -> Any:
    return _sample(self, "random_lognormal", float, _place_and_scale, size, mean, sigma)


@_method
def laplace(self: Any, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
    return _sample(self, "random_laplace", float, _place_and_scale, size, loc, scale)


@_method
def logistic(self: Any, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
    return _sample(self, "random_logistic", float, _place_and_scale, size, loc, scale)


@_method
def gumbel(self: Any, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
    return _sample(self, "random_gumbel", float, _place_and_scale, size, loc, scale)


@_method
def exponential(self: Any, scale: Any = 1.0, size: Any = None) -> Any:
    return _sample(self, "random_exponential", float, _scale, size, scale)


@_method
def rayleigh(self: Any, scale: Any = 1.0, size: Any = None) -> Any:
    return _sample(self, "random_rayleigh", float, _scale, size, scale)


@_method
def weibull(self: Any, a: Any, size: Any = None) -> Any:
    return _sample(self, "random_weibull", float, _positive, size, a)


@_method
def pareto(self: Any, a: Any, size: Any = None) -> Any:
    return _sample(self, "random_pareto", float, _positive, size, a)


@_method
def chisquare(self: Any, df: Any, size: Any = None) -> Any:
    return _sample(self, "random_chisquare", float, _positive, size, df)


@_method
def standard_t(self: Any, df: Any, size: Any = None) -> Any:
    return _sample(self, "random_standard_t", float, _positive, size, df)


@_method
def gamma(self: Any, shape: Any, scale: Any = 1.0, size: Any = None) -> Any:
    return _sample(self, "random_gamma", float, _shape_and_scale, size, shape, scale)


@_method
def beta(self: Any, a: Any, b: Any, size: Any = None) -> Any:
    return _sample(self, "random_beta", float, _two_shapes, size, a, b)


@_method
def triangular(self: Any, left: Any, mode: Any, right: Any, size: Any = None) -> Any:
    return _sample(self, "random_triangular", float, _corners, size, left, mode, right)


@_method
def poisson(self: Any, lam: Any = 1.0, size: Any = None) -> Any:
    return _sample(self, "random_poisson", int, _rate, size, lam)


@_method
def geometric(self: Any, p: Any, size: Any = None) -> Any:
    return _sample(self, "random_geometric", int, _chance, size, p)


@_method
def binomial(self: Any, n: Any, p: Any, size: Any = None) -> Any:
    return _sample(self, "random_binomial", int, _trials, size, n, p)


@_method
def negative_binomial(self: Any, n: Any, p: Any, size: Any = None) -> Any:
    return _sample(self, "random_negative_binomial", int, _successes, size, n, p)


@_method
def hypergeometric(self: Any, ngood: Any, nbad: Any, nsample: Any, size: Any = None) -> Any:
    return _sample(self, "random_hypergeometric", int, _urn, size, ngood, nbad, nsample)


def _doubles(a: Any) -> Array:
    a = as_array(a)
    if a.ndim != 1 or (a.kind is not Float64 and a.kind is not Int64):
        unsupported("")
    require_in_range(a.length > 0)
    return contiguous(as_array(a, float))


def _shape_of_rows(size: Any, length: int) -> Any:
    return (length,) if size is None else joined(shape_from(size), (length,))


@_method
def multinomial(self: Any, n: Any, pvals: Any, size: Any = None) -> Array:
    shares, trials, total = _doubles(pvals), integer(n), 0.0
    for share in shares:
        require_in_range(0.0 <= share.value <= 1.0 and total <= 1.0 + 1e-13 and trials >= 0)
        total += share.value
    require_in_range(shares.length < 2000)  # so that NumPy's more careful sum is near enough
    made = zeros(_shape_of_rows(size, shares.length), int)
    for at in range(0, made.size, shares.length):
        counts, start = made.layout.address + 8 * at, shares.layout.address
        self.drawn(
            "random_multinomial", None, None, trials, counts, start, shares.length, self.notes
        )
    return made


@_method
def dirichlet(self: Any, alpha: Any, size: Any = None) -> Array:
    shapes = _doubles(alpha)
    require_in_range(shapes.min().value > 0.0 and 0.1 <= shapes.max().value < 1e100)
    made = new_array(Float64, _shape_of_rows(size, shapes.length))
    for start in range(0, made.size, shapes.length):
        items, total = items_of(made) + start, 0.0
        for at in range(shapes.length):
            items[at] = self.drawn("random_standard_gamma", float, None, items_of(shapes)[at])
            total += items[at]
        require_in_range(total > 0.0)
        for at in range(shapes.length):
            items[at] *= divided(1.0, total)
    return made


@_method
def multivariate_normal(self: Any, mean: Any, cov: Any, size: Any = None) -> Any:
    centre, covariances = _doubles(mean), as_array(cov, float)
    if covariances.shape != (centre.length, centre.length):
        give_up(MISFIT)
    shape = _shape_of_rows(size, centre.length)
    draws = reshaped(self.standard_normal(shape), -1, centre.length)
    left, values, right = svd(covariances)
    require_in_range(are_close(matmul(transposed(right) * values, right), covariances, 1e-9, 1e-9))
    return reshaped(centre + matmul(draws, transposed(left * unary(np.sqrt, values))), shape)
