"""A kernel is called as Numba would call it, though Numba is loaded only to compile."""

import pickle

import numpy as np
import pytest

from dryas.kernels.graphs import add_at, pull
from tests.programs import python

EDGES = np.uint32([0, 1]), np.uint16([1, 1]), np.empty(0), np.array([0.25, 0.5])


def test_kernels_from_disk_need_no_numba_and_leave_it_usable():
    source = """
        import importlib, pkgutil, sys
        import numpy as np
        import dryas.kernels
        from dryas.kernels.graphs import runs

        for module in pkgutil.iter_modules(dryas.kernels.__path__, "dryas.kernels."):
            importlib.import_module(module.name)
        distinct, counts = runs(np.uint32([4, 4, 7]))
        print(distinct, counts, [name for name in sys.modules if name.startswith("numba")])
    """
    python(source)  # which may compile
    later = """
        import numba
        print(numba.njit(lambda x: x[::-1])(distinct), numba._helperlib.__name__, runs(counts)[1])
    """
    assert python(source + later) == "[4 7] [2 1] []\n[7 4] numba._helperlib [1 1]\n"


def test_each_layout_and_type_of_an_argument_has_its_own_code():
    for amounts in np.arange(3.0), np.arange(6.0)[::2], np.arange(3):
        add_at(totals := np.zeros(3), np.uint32([2, 0, 2]), amounts=amounts)
        assert totals.tolist() == [amounts[1], 0, amounts[0] + amounts[2]]


def test_a_kernel_raises_what_its_code_raises():
    assert pull(2, *EDGES).tolist() == [0, 0.75]
    with pytest.raises(MemoryError):
        pull(2**59, *EDGES)
    with pytest.raises(ValueError, match="negative dimensions"):
        pull(-1, *EDGES)


def test_a_kernel_is_pickled_by_its_name():
    assert pickle.loads(pickle.dumps(pull)) is pull


@pytest.mark.parametrize(
    "settings",
    [{}, {"NUMBA_CPU_NAME": "generic"}, {"NUMBA_ENABLE_AVX": "0"}, {"NUMBA_CPU_FEATURES": ""}],
)
def test_the_target_is_the_one_that_numba_compiles_for(settings):
    source = """
        from numba.core.registry import cpu_target
        from dryas.kernels.target import CPU, FEATURES, TRIPLE

        print((TRIPLE, CPU, FEATURES) == cpu_target.target_context.codegen().magic_tuple())
    """
    assert python(source, **settings) == "True\n"
