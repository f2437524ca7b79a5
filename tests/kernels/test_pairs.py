import platform
import random
from itertools import product

import numpy as np
import pytest

from dryas.apps.alignment.details import cigar_of
from dryas.kernels import pairs
from dryas.kernels.alignment import best_counts
from dryas.kernels.pairs import PairAligner
from tests.alignments import (
    LETTERS,
    best_alignment,
    drawn,
    family,
    packed,
    relatives,
    replayed,
    scheme_of,
)
from tests.programs import BIN, ROOT, output_of

COSTS = [(5, -4, 14, 4), (1, -1, 1, 1), (2, 0, 0, 0), (900, -7, 999, 3), (5, -4, 3, 0)]


@pytest.fixture(params=["floats", "pairs of floats"])
def keys(request, monkeypatch):
    if request.param != "floats":
        monkeypatch.setattr(pairs, "_EXACT", 0)


def every_pair(sequences, scheme, least=0):
    both = np.array(list(product(range(len(sequences)), repeat=2)))
    aligner = PairAligner(scheme, *[max(map(len, sequences))] * 2)
    sought = np.zeros(len(both), np.int64) + least
    return aligner, np.column_stack(aligner.counts(*[packed(sequences)] * 2, both, sought))


@pytest.mark.parametrize("seed", range(10))
def test_counts_and_paths_are_the_definitions(seed, keys):
    choose = random.Random(seed)
    match, mismatch, *gaps = costs = COSTS[seed % len(COSTS)]
    sequences = ["", *relatives(choose, 9, 40, choose.choice(["AG", LETTERS]))]

    def score(x, y):
        return match if x == y else mismatch

    aligner, counts = every_pair(sequences, scheme_of(*costs))
    for (a, b), got in zip(product(sequences, repeat=2), counts.tolist(), strict=True):
        assert tuple(got) == best_alignment(a, b, score, *gaps)
        i, j, steps = aligner.path(packed([a]).at(0), packed([b]).at(0), got[0])
        spans = a[i:][: len(steps) - steps.count(b"D")], b[j:][: len(steps) - steps.count(b"I")]
        assert replayed(*spans, cigar_of(steps), score, *gaps) == tuple(got)


@pytest.mark.parametrize("seed", range(10))
def test_a_narrow_band_loses_nothing_of_long_sequences(seed, keys):
    choose, scheme = random.Random(seed), scheme_of(*COSTS[seed % len(COSTS)], 4)
    sequences = sorted(family(choose, 14, 500, choose.choice([0.01, 0.1])), key=len)
    expected = np.stack(best_counts(packed(sequences), None, scheme), axis=-1).reshape(-1, 4)
    np.testing.assert_array_equal(every_pair(sequences, scheme)[1], expected)
    np.testing.assert_array_equal(every_pair(sequences, scheme, expected[:, 0])[1], expected)


def test_a_perfect_match_is_found_behind_letters_that_match_nothing():
    read = "A" + drawn(random.Random(0), 20)
    aligner, counts = every_pair([read, "C" * 99 + read], scheme_of(*COSTS[0]), 105)
    assert counts[1].tolist() == [105, 21, 21, 0, 0]
    assert aligner.path(*map(packed([read, "C" * 99 + read]).at, (0, 1)), 105) == (0, 99, b"=" * 21)


def test_keys_hold_the_longest_sequences():
    whole = drawn(random.Random(0), 200_000)
    _, counts = every_pair([whole, whole[:70_000] + whole[70_003:]], scheme_of(*COSTS[0]), 999_000)
    assert counts[1].tolist() == [5 * 199_997 - 22, 200_000, 199_997, 0, 0]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it narrows an x86 CPU")
@pytest.mark.parametrize(("cpu", "features"), [("generic", ""), ("haswell", "+avx,+avx2,+fma")])
def test_narrower_registers_pass_too(cpu, features):
    command = [BIN / "pytest", "-q", __file__, "-k", "definitions and -0"]
    printed = output_of(*command, cwd=ROOT, NUMBA_CPU_NAME=cpu, NUMBA_CPU_FEATURES=features)
    assert "2 passed" in printed
