"""A driver and its workers, or a run and its sequel, on different instruction sets."""

import platform
import sys
import textwrap

import pytest

from tests.programs import BIN, MPIEXEC, ROOT, output_of, python

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="it narrows an x86 CPU")

CPUS = {
    "own": {},
    "avx2": {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma"},
    "sse2": {"NUMBA_CPU_NAME": "generic"},
}
PRELUDE = """
import hashlib, os, pickle, sys, numpy as np, dryas
from dryas.kernels.target import REGISTER_BYTES

def digest(*arrays):
    return hashlib.sha256(b"".join(np.asarray(each).tobytes() for each in arrays)).hexdigest()

def clusters(**options):
    random = np.random.default_rng(0)
    means = 3 * random.normal(size=(128, 64))
    points = means[random.integers(128, size=32_000)] + random.normal(size=(32_000, 64))
    return dryas.apps.kmeans(points.astype("f4"), 128, tol=0, **options)
"""
EVERY_KERNEL = """
def own_registers(_):
    from dryas.columns.large import kernels
    from dryas.kernels.target import REGISTER_BYTES

    kernels.patience = -1  # so that small groupings, joins and sorts take Numba's loops
    return REGISTER_BYTES

print(dryas.range(3).map(own_registers).cache().collect())
random = np.random.default_rng(1)
found = clusters(max_iter=3)
print("kmeans", digest(found.centers, found.labels, found.inertia))
sequences = ["".join(random.choice(list("ACGT"), n)) for n in random.integers(90, 150, 400)]
aligned = dryas.apps.align(sequences)
print("align", aligned.blocks, digest(aligned.values))
hits = dryas.apps.align([each[:90] + sequences[0] for each in sequences[:30]], details=True)
print("details", digest(hits.values), hits.cigars)
mapped = dryas.apps.embed(random.normal(size=(3000, 3)), sample=150)
print("embed", digest(mapped.coordinates, mapped.stress))
print("pagerank", digest(dryas.apps.pagerank(random.integers(900, size=(9000, 2))).ranks))
values = dryas.from_iterable(random.normal(size=9000).tolist(), partitions=6).cache()
sums = values.group_by(lambda x: int(x * 300)).map(lambda g: (g.key, g.sum()))
pairs = values.join(sums, lambda x: int(x * 300), lambda s: s[0], how="outer")
print("tallies", digest(pairs.sort_by(lambda p: p[1][1]).map(lambda p: p[0]).collect()))
"""
FUNCTIONS = f"""
sys.path.append({str(ROOT)!r})
from tests.conformance.test_machine_code import FUNCTIONS

os.environ["DRYAS_COMPILE"] = "always"
for function in FUNCTIONS:
    results = dryas.range(900, partitions=3).map(function).cache().collect()
    assert repr(results) == repr([*map(function, range(900))]), function
"""


@pytest.fixture(scope="module")
def script(tmp_path_factory):
    path = tmp_path_factory.mktemp("unlike") / "script.py"
    path.write_text(PRELUDE + EVERY_KERNEL + FUNCTIONS)
    return path


@pytest.fixture(scope="module")
def on_one_machine(script):
    return output_of(sys.executable, script, DRYAS_ENGINE="serial").splitlines()


@pytest.mark.parametrize("ranks", ["own avx2 sse2", "avx2 sse2 own", "sse2 own avx2"])
def test_ranks_of_three_kinds_give_the_bits_of_one_machine(ranks, script, on_one_machine):
    launch = list(MPIEXEC)
    for cpu in ranks.split():
        settings = [word for setting in CPUS[cpu].items() for word in ("-env", *setting)]
        launch += ["-n", 1, *settings, BIN / "dryas", "run", "--engine", "mpi", script, ":"]
    registers, *results = output_of(*launch[:-1]).splitlines()
    widths = {"own": int(on_one_machine[0][1:3]), "avx2": 32, "sse2": 16}
    assert registers == str([widths[cpu] for cpu in ranks.split()])
    assert results == on_one_machine[1:]


def test_a_checkpoint_passes_from_one_kind_of_machine_to_the_next(tmp_path):
    source = PRELUDE + textwrap.dedent("""
        found = clusters(init="first", max_iter={}, checkpoint={!r})
        print(found.resumed_at, digest(found.centers, found.labels, found.inertia))
    """)
    for done, cpu in enumerate(CPUS.values()):
        resumed_at, bits = python(source.format(done + 1, str(tmp_path)), **cpu).split()
        assert int(resumed_at) == done
    assert python(source.format(len(CPUS), None)).split() == ["0", bits]


def test_vectors_are_as_wide_as_numba_allows():
    source = "from dryas.kernels import integer_products as b, target as t\n"
    source += "print(t.REGISTER_BYTES, b.IS_AVAILABLE)"
    assert python(source, NUMBA_ENABLE_AVX="0") == "16 False\n"
