"""Linear algebra, transforms, fits and grids in compiled functions, against NumPy's own results."""

import re
from pathlib import Path

import numpy as np
import pytest

from tests.compiler.arrays import agree, odd_record, outcomes, plain_record
from tests.compiler.comparing import Fell, compiled_results

_TEXT = Path(__file__).with_name("science_expressions.txt").read_text("utf-8")
TOPICS = {
    name: re.split(" ¦ |\n", body.strip())
    for name, body in re.findall(r"^\[(.+)\]\n((?:.+\n)+)", _TEXT, re.MULTILINE)
}


def is_tame(record):
    """NumPy's own `svd` never ends on some matrices that hold infinities."""
    return all(np.size(each) < 400 and np.all(np.abs(each) < 1e100) for each in record)


@pytest.mark.parametrize("topic", TOPICS)
def test_ordinary_doubles_compile_and_awkward_ones_agree(topic):
    random = np.random.default_rng(1)
    plain = [plain_record(random) for _ in range(8)]
    found = outcomes(TOPICS[topic], plain)
    assert {each: wrong[0] for each, (wrong, _) in found.items() if wrong} == {}
    assert {each: why[0] for each, (_, why) in found.items() if why and each[0] != "?"} == {}
    dtypes = ("c16", "f8") if "complex" in topic else ("f8", "f8")
    odd = [odd_record(random, *dtypes) for _ in range(30)]
    found = outcomes(TOPICS[topic], list(filter(is_tame, odd)) if "LAPACK" in topic else odd)
    assert {each: wrong[0] for each, (wrong, _) in found.items() if wrong} == {}


@pytest.mark.parametrize("odd", [np.inf, np.nan, 1e308])
def test_lapack_is_not_given_what_it_may_never_finish(odd):
    matrices = [np.eye(3), np.diag([odd, 1.0, 1.0])]
    results = compiled_results(lambda m: np.linalg.svd(m)[1], matrices)
    assert [isinstance(each, Fell) for each in results] == [False, True]


def test_a_poor_fit_and_a_singular_matrix_are_left_to_numpy():
    def solved(x):
        return np.polyfit(x, x * x, 1), np.linalg.solve(np.diag(x), x)

    agree(solved, [np.array(each) for each in ([1.0, 2.0], [2.0, 2.0], [0.0, 1.0])])


def test_a_view_in_a_result_keeps_the_strides_by_which_blas_rounds():
    def views(m):
        return m[::-1, 1::2], m[0, ::-1], (m[0] * 1j).imag

    matrix = np.random.default_rng(3).normal(size=(4, 6))
    (found,) = compiled_results(views, [matrix])
    assert [each.strides for each in found] == [each.strides for each in views(matrix)]


def test_complex_numbers_enter_and_leave():
    numbers = np.random.default_rng(4).normal(size=(3, 8)).view(complex)
    agree(lambda z: (z * z, abs(z)), [*numbers, *numbers[0]])
