"""One program on two architectures. `make test-arm` runs this on Arm, and names an x86 Python."""

import os
import subprocess
import sys

import pytest

OTHER_PYTHON = os.environ.get("OTHER_PYTHON")
pytestmark = pytest.mark.skipif(not OTHER_PYTHON, reason="make test-arm runs it")

# Its inputs come from integers, since libm and BLAS may round in another way on each.
PROGRAM = """
import hashlib, platform, datetime as dt, numpy as np, dryas
from dryas.columns.from_python import lift_keys
from dryas.columns.large import kernels
from dryas.operators.shuffle.hash import stable_hash, stable_hashes

def show(name, *arrays):
    print(name, hashlib.sha256(b"".join(np.asarray(a).tobytes() for a in arrays)).hexdigest())

def reals(*shape):
    return random.integers(-10**9, 10**9, shape) / 3e8

random = np.random.default_rng(0)
print(platform.machine())
for dtype, width, k in ("f8", 7, 21), ("f4", 7, 21), ("f4", 70, 130):  # x86 sieves the last
    found = dryas.apps.kmeans(reals(2000, width).astype(dtype), k, max_iter=4)
    show("kmeans", found.centers, found.labels, found.inertia)
sequences = ["".join(random.choice(list("ACGT"), n)) for n in random.integers(90, 150, 60)]
show("align", dryas.apps.align(sequences).values)
show("pagerank", dryas.apps.pagerank(random.integers(900, size=(9000, 2))).ranks)

floats = np.ldexp(reals(9000), random.integers(-80, 80, 9000)).tolist()
odd = [0.0, -0.0, 5e-324, 2.0**63, -(2.0**63), 1e308, np.inf, -np.inf, np.nan, -np.nan]
ints, texts = random.integers(-(2**63), 2**63, 500).tolist(), [f"é{n}ÿ" for n in range(500)]
days = [dt.date.fromordinal(n) for n in range(1, 10**6, 2000)]
for keys in floats + odd, ints, texts, days, [*zip(ints, texts)]:
    show("hashes", np.uint64([*map(stable_hash, keys)]), stable_hashes(lift_keys(keys)))
for kernels.patience in 2**62, -1:  # NumPy's loops, and then Numba's
    values = dryas.from_iterable(floats, partitions=6)
    sums = values.group_by(lambda x: x % 1 * 50 // 1).map(lambda g: (g.key, g.sum(), g.mean()))
    show("sums", values.sum(), values.mean(), sums.collect())
for _ in range(5):  # Arm's instructions take -0.0 to be less than 0.0, and x86's do not
    zeros = dryas.from_numpy(random.choice([0.0, -0.0], 500), partitions=2)
    show("zeros", zeros.min(), zeros.max(), zeros.sum(), zeros.sort_by(lambda x: x).collect())
    show("histogram", *zeros.concat(dryas.from_numpy(-np.ones(9))).histogram(3))
"""


def test_both_give_the_same_bits(monkeypatch):
    monkeypatch.setenv("DRYAS_ENGINE", "serial")
    monkeypatch.delenv("NUMBA_CPU_NAME")  # the emulated Python sets it again
    own, other = (
        subprocess.check_output([python, "-c", PROGRAM], text=True).splitlines()
        for python in (sys.executable, OTHER_PYTHON)
    )
    assert {own[0], other[0]} == {"aarch64", "x86_64"}
    assert own[1:] == other[1:]
