import platform
import random
from functools import partial

import numpy as np
import pytest

from dryas.kernels import alignment
from dryas.kernels.alignment import best_counts, key_bytes
from dryas.kernels.gotoh import best_values
from dryas.kernels.keys import unpacked
from tests.alignments import LETTERS, best_alignment, packed, relatives, scheme_of
from tests.programs import BIN, ROOT, output_of

LANES = [np.int16, np.int32, np.float64, np.int64, np.complex128]


@pytest.mark.parametrize("narrowest", LANES)
@pytest.mark.parametrize("seed", range(10))
def test_every_lane_width_finds_the_definitions_alignment(seed, narrowest, monkeypatch):
    allowed = LANES[LANES.index(narrowest) : -1]
    monkeypatch.setattr(alignment, "_RANGES", {t: alignment._RANGES[t] for t in allowed})
    choose = random.Random(seed)
    match, mismatch, gap_open = choose.choice([(5, -4, 14), (1, -1, 1), (2, 0, 0), (900, -7, 999)])
    gap_extend = choose.randint(0, gap_open)
    letters = choose.choice(["AG", LETTERS])  # two letters make many ties
    rows, columns = (
        sorted(relatives(choose, count, choose.choice([5, 28]), letters), key=len)
        for count in (4, 35)
    )

    def score(x, y):
        return match if x == y else mismatch

    expected = [[best_alignment(a, b, score, gap_open, gap_extend) for b in columns] for a in rows]
    for counts in (1, 3, 4, 5):
        scheme = scheme_of(match, mismatch, gap_open, gap_extend, counts)
        if counts == 1 and not allowed:
            continue  # within the limits, a score alone never needs a pair of floats
        got = np.stack(best_counts(packed(rows), packed(columns), scheme), axis=-1)
        np.testing.assert_array_equal(got, np.array(expected)[..., :counts])
        square = best_counts(packed(columns), packed(columns), scheme)
        np.testing.assert_array_equal(best_counts(packed(columns), None, scheme), square)


def shifted_and_repeated(choose, length):
    """Near copies. Some align best far from the main diagonal, or tie with such a place."""
    half = "".join(choose.choices(LETTERS, k=length // 2))
    ancestor = half + choose.choice([half, "".join(choose.choices(LETTERS, k=length // 2))])
    for _ in range(20):
        turn = choose.choice([0, 0, length // 2, choose.randrange(length // 6)])
        letters = list(ancestor[turn:] + ancestor[:turn])
        start, size = choose.randrange(length), choose.choice([0, length // 2, length // 9])
        letters[start : start + size] = choose.choices(
            LETTERS, k=len(letters[start : start + size])
        )
        del letters[(place := choose.randrange(length)) : place + choose.randrange(4)]
        yield "".join(letters)


@pytest.mark.parametrize("seed", range(12))
def test_the_corridor_changes_no_count(seed, monkeypatch):
    choose = random.Random(seed)
    scheme = scheme_of(*choose.choice([(5, -4, 14, 4), (5, -4, 3, 0), (3, -1, 2, 2)]))
    sequences = packed(sorted(shifted_and_repeated(choose, 600), key=len))
    searches = []

    def search(*arguments, **options):
        searches.append(arguments[3].sum())
        return best_values(*arguments, **options)

    monkeypatch.setattr(alignment, "best_values", search)
    got = best_counts(sequences, sequences, scheme)
    confined, _, unsettled = searches
    assert 0 < unsettled < confined
    monkeypatch.setattr(alignment, "_WORTHWHILE", 0)
    np.testing.assert_array_equal(got, best_counts(sequences, sequences, scheme))
    monkeypatch.setattr(alignment, "_DEAREST_GLIMPSE", 0)  # so every cell is computed
    np.testing.assert_array_equal(got, best_counts(sequences, sequences, scheme))


@pytest.mark.parametrize("narrowest", LANES)
@pytest.mark.parametrize("seed", range(8))
def test_a_known_score_changes_no_value(seed, narrowest, monkeypatch):
    """Even the best score itself, which leaves no live cell to spare."""
    allowed = LANES[LANES.index(narrowest) : -1]
    monkeypatch.setattr(alignment, "_RANGES", {t: alignment._RANGES[t] for t in allowed})
    choose, draw = random.Random(seed), np.random.default_rng(seed)
    for _ in range(12):
        costs = choose.choice([(5, -4, 14, 4), (1, -1, 1, 1), (2, 0, 0, 0), (3, -9, 2, 0)])
        scheme = scheme_of(*costs, 1 if narrowest is np.int16 else 3)
        letters, length = choose.choice(["AG", LETTERS]), choose.choice([7, 40, 130])
        related = [*relatives(choose, 9, length, letters), *shifted_and_repeated(choose, length)]
        both = packed(sorted(choose.sample(related, choose.choice([2, 20])), key=len))
        keys = alignment._choose_keys(scheme, *[int(both.lengths.max())] * 2)
        search = partial(best_values, both, both, alignment._costs(scheme, keys))
        whole = search(np.ones((len(both.lengths),) * 2, bool))
        scores = unpacked(whole, keys)[0]
        for share in (0.1, 1):
            wanted, spare = draw.random(whole.shape) < share, draw.integers(9, size=whole.shape)
            for known in (scores, scores - spare):
                np.testing.assert_array_equal(search(wanted, known=known)[wanted], whole[wanted])


@pytest.mark.parametrize("counts", [1, 3, 4, 5])
@pytest.mark.parametrize("costs", [(5, -4, 14, 4), (1, -1, 0, 0), (1000, -1000, 1000, 1000)])
def test_lanes_hold_the_longest_match_that_they_are_given(costs, counts):
    scheme = scheme_of(*costs, counts)
    widths = [key_bytes(scheme, length) for length in range(1, 7001)]
    for length in [*(1 + np.flatnonzero(np.diff(widths))), 7000]:
        both = packed(["A" * length, "C" * length])
        got = np.stack(best_counts(both, both, scheme), axis=-1).tolist()
        assert got[0] == [[costs[0] * length, length, length, 0, 0][:counts], [0] * counts]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it narrows an x86 CPU")
@pytest.mark.parametrize(("cpu", "features"), [("generic", ""), ("haswell", "+avx,+avx2,+fma")])
def test_narrower_registers_pass_too(cpu, features):
    command = [BIN / "pytest", "-q", __file__, "-k", "definitions and 1-"]
    printed = output_of(*command, cwd=ROOT, NUMBA_CPU_NAME=cpu, NUMBA_CPU_FEATURES=features)
    assert f"{len(LANES)} passed" in printed


@pytest.mark.parametrize("narrowest", LANES)
def test_a_tie_gives_three_matches_in_three_columns_at_every_lane_width(narrowest, monkeypatch):
    allowed = LANES[LANES.index(narrowest) : -1]
    monkeypatch.setattr(alignment, "_RANGES", {t: alignment._RANGES[t] for t in allowed})
    for a, b in ("ACGTA", "ACGAA"), ("ACGAA", "ACGTA"):
        counts = best_counts(packed([a]), packed([b]), scheme_of(1, -1, 5, 1, 3))
        assert np.ravel(counts).tolist() == [3, 3, 3]  # score, columns and matches
