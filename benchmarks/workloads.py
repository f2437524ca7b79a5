"""The inputs that several benchmarks share."""

import random
from pathlib import Path

import numpy as np

import dryas

ROOT = Path(__file__).resolve().parents[1]
DATA, RESULTS = ROOT.parent / "shared" / "data", ROOT / "out" / "benchmarks"

# Holds dryas, OpenBLAS, MKL and faiss to AVX2, on a CPU that has more.
AVX2 = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma,+bmi,+popcnt",
    "OPENBLAS_CORETYPE": "Haswell",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "FAISS_OPT_LEVEL": "avx2",
}

ROUNDS = 16
SHAPES = {"low": (4_000_000, 3, 16), "middle": (1_000_000, 16, 64), "high": (200_000, 128, 256)}


def gaussian_points(n, d, k, dtype=np.float32, separation=1):
    """Unit Gaussians around k Gaussian centers, whose deviation is `separation`."""
    random = np.random.default_rng(0)
    centers = (separation * random.standard_normal((k, d))).astype(dtype)
    points = random.standard_normal((n, d), dtype)
    points += centers[random.integers(k, size=n)]
    return points


def real_sequences(pattern, count):
    """A sample without repeats, which dryas alone would skip."""
    distinct = sorted({row.sequence for row in dryas.read_fasta(DATA / "sequences" / pattern)})
    return random.Random(0).sample(distinct, count)


def related_sequences(lengths):
    """Starts of one random ancestor, in each of which a base in seven is drawn again."""
    random = np.random.default_rng(0)
    bases = np.frombuffer(b"ACGT", np.uint8)
    ancestor = random.choice(bases, max(lengths))
    return [
        np.where(random.random(n) < 1 / 7, random.choice(bases, n), ancestor[:n]).tobytes().decode()
        for n in lengths
    ]


def unrelated_sequences(count, length):
    draw = random.Random(0)
    return ["".join(draw.choices("ACGT", k=length)) for _ in range(count)]


def cells_of(sequences):
    lengths = np.array([len(each) for each in sequences])
    return int(lengths.sum() ** 2 - (lengths**2).sum()) // 2
