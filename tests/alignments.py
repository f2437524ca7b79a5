"""Smith-Waterman-Gotoh straight from its definition, and sequences that make it work hard."""

import math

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
