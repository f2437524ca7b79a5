"""Smith-Waterman-Gotoh straight from its definition, and sequences that make it work hard."""

import math
import re

import numpy as np

from dryas.kernels.keys import Scheme
from dryas.kernels.sequences import Sequences

LETTERS = "ACGT"
NOTHING = (0, 0, 0, 0, 0)
IMPOSSIBLE = (-math.inf, 0, 0, 0, 0)


def plus(counts, more):
    return tuple(a + b for a, b in zip(counts, more, strict=True))


def best_alignment(a, b, score, gap_open, gap_extend):
    """(score, columns, matches, mismatches, transitions). Tuples' order is the tie rule."""
    opening, extending = (-gap_open, -1, 0, 0, 0), (-gap_extend, -1, 0, 0, 0)
    best, above, down = NOTHING, [NOTHING] * (len(b) + 1), [IMPOSSIBLE] * (len(b) + 1)
    for x in a:
        row, across = [NOTHING], IMPOSSIBLE
        for j, y in enumerate(b, 1):
            across = max(plus(across, extending), plus(row[-1], opening))
            down[j] = max(plus(down[j], extending), plus(above[j], opening))
            pair = (score(x, y), -1, x == y, -(x != y), {x, y} in ({"A", "G"}, {"C", "T"}))
            row.append(max(NOTHING, plus(above[j - 1], pair), across, down[j]))
        best, above = max(best, *row), row
    return tuple(map(abs, best))


def measured(measure, a, b, counts):
    score, columns, matches, mismatches, transitions = counts
    sites, transversions = matches + mismatches, mismatches - transitions
    match measure:
        case "score":
            return score
        case "identity":
            return 1 - matches / columns if columns else 1
        case "coverage-identity":
            return 1 - matches / min(len(a), len(b)) if columns else 1
        case "jukes-cantor" if 4 * mismatches < 3 * sites:
            return -3 / 4 * math.log(1 - 4 / 3 * mismatches / sites)
        case "kimura" if 2 * transitions + transversions < sites > 2 * transversions:
            p, q = transitions / sites, transversions / sites
            return -math.log(1 - 2 * p - q) / 2 - math.log(1 - 2 * q) / 4
    return math.nan


def relatives(choose, count, longest, letters="ACGT"):
    """Copies of parts of one ancestor, with changes, losses and additions."""
    ancestor = choose.choices(letters, k=longest)

    def mutated(letter):
        other = choose.choice(letters)
        return choose.choices([letter, other, "", letter + other], [16, 3, 1, 1])[0]

    spans = (sorted(choose.sample(range(longest + 1), 2)) for _ in range(count))
    return ["".join(map(mutated, ancestor[start:stop])) or letters[0] for start, stop in spans]


def drawn(choose, length, letters=LETTERS):
    return "".join(choose.choices(letters, k=length))


def with_errors(choose, sequence, count, letters=LETTERS):
    """Changes, losses and additions: evenly spread, which spoils the most pieces, or anywhere."""
    own, step = list(sequence), max(len(sequence) // (count + 1), 1)
    places = choose.choice([range(step, len(own), step), choose.sample(range(len(own)), len(own))])
    kinds = choose.choice(["X", "X", "I", "D", "XXID"])
    for place in places[:count]:
        other = choose.choice([each for each in letters if each != own[place]])
        own[place] = {"X": other, "I": own[place] + other, "D": ""}[choose.choice(kinds)]
    return "".join(own)


def turned(sequence):
    return sequence[::-1].translate(str.maketrans("ACGTRYKMBVDH", "TGCAYRMKVBHD"))


def family(choose, count, length, rate, letters=LETTERS):
    """Sequences with about `rate` errors, which overlap by about 90%, whole or in parts.

    The ancestor may have a repeat, a palindrome or a tail of A.
    """
    unit = drawn(choose, length // 3, letters)
    ending = choose.choice([unit, turned(unit), "A" * len(unit), *[drawn(choose, len(unit))] * 2])
    ancestor = unit + drawn(choose, length - 2 * len(unit), letters) + ending
    members = [ancestor]
    while len(members) < count:
        own = choose.choice([ancestor, choose.choice(members)])
        if choose.random() < 0.4:
            start = choose.randrange(len(own) // 2 + 1)
            own = own[start : start + choose.randint(len(own) // 3 + 1, len(own))]
        if choose.random() < 0.4:
            lost = max(len(own) // 10 + choose.randint(-2, 2), 1)
            junk = drawn(choose, lost)
            own = choose.choice([junk + own[lost:], own[:-lost] + junk, own[lost:] + junk])
        errors = choose.choice([0, 1, *(max(int(rate * len(own)) + i, 0) for i in (-1, 0, 0, 1))])
        members.append(with_errors(choose, own, errors, letters) or ancestor)
    return members


def replayed(a, b, cigar, score, gap_open, gap_extend):
    """The counts of the alignment that a CIGAR makes of all of a and b."""
    counts, a, b = NOTHING, iter(a), iter(b)
    for size, step in re.findall(r"(\d+)([=XID])", cigar):
        for column in range(int(size)):
            x, y = None if step == "D" else next(a), None if step == "I" else next(b)
            if step in "ID":
                counts = plus(counts, (-gap_extend if column else -gap_open, 1, 0, 0, 0))
            else:
                assert (x == y) == (step == "=")
                is_transition = {x, y} in ({"A", "G"}, {"C", "T"})
                counts = plus(counts, (score(x, y), 1, x == y, x != y, is_transition))
    assert (list(a), list(b)) == ([], [])
    return counts


def packed(sequences):
    return Sequences.of([bytes(LETTERS.index(x) + 1 for x in each) for each in sequences])


def scheme_of(match, mismatch, gap_open, gap_extend, counts=5):
    same = np.eye(4, dtype=np.int64)
    tables = [np.where(same, match, mismatch), 1 + 0 * same, same, 1 - same, np.roll(same, 2, 0)]
    return Scheme(np.pad(tables[:counts], [(0, 0), (1, 0), (1, 0)]), gap_open, gap_extend)
