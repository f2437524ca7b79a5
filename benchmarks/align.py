"""All-pairs alignment on one core, against parasail, pyopal and StringZilla.

Everyone is credited with the same cells: each pair of distinct sequences, once.
"""

import sys
import warnings
from functools import partial

import numpy as np
import parasail
import pyopal
import stringzilla
import stringzillas
from scoring_matrices import ScoringMatrix

import dryas
from benchmarks.timing import from_cold, print_header, print_lead, print_row, race, seconds_of
from benchmarks.workloads import cells_of, real_sequences, related_sequences, unrelated_sequences
from dryas.kernels.target import FEATURES

PEERS = "parasail", "pyopal", "StringZilla"
DNA, PROTEIN = ("EDNAFULL", 14, 4), ("BLOSUM62", 11, 1)
PARASAIL_TABLES = {DNA: parasail.nuc44, PROTEIN: parasail.blosum62}
PARASAIL_SCORES = [("", "striped"), ("", "scan")]
# The fourth, "stats_scan", crashes parasail 1.3.4.
PARASAIL_IDENTITIES = [("trace_", "striped"), ("trace_", "scan"), ("stats_", "striped")]


def with_dryas(sequences, measure):
    with dryas.engine("local", workers=1):
        return dryas.apps.align(sequences, measure=measure).values[
            np.triu_indices(len(sequences), 1)
        ]


def with_parasail(sequences, scoring, kind, method):
    """A profile of each sequence, against those after it."""
    make_profile = (
        parasail.profile_create_stats_16 if kind == "stats_" else parasail.profile_create_16
    )
    align, read = getattr(parasail, f"sw_{kind}{method}_profile_16"), PARASAIL_READERS[kind]
    values = []
    for i, query in enumerate(sequences):
        profile = make_profile(query, PARASAIL_TABLES[scoring])
        values += [read(align(profile, other, *scoring[1:])) for other in sequences[i + 1 :]]
    return np.array(values)


def identity_from_trace(result):
    marks = result.traceback.comp
    return 1 - marks.count("|") / len(marks)


PARASAIL_READERS = {
    "": lambda result: result.score,
    "stats_": lambda result: 1 - result.matches / result.length,
    "trace_": identity_from_trace,
}


def with_pyopal(sequences, scoring, mode):
    aligner = pyopal.Aligner(ScoringMatrix.from_name(scoring[0]), *scoring[1:])
    database = pyopal.Database(sequences, aligner.alphabet)
    results = [
        result
        for i, query in enumerate(sequences[:-1])
        for result in aligner.align(
            query, database, mode=mode, algorithm="sw", overflow="simple", start=i + 1
        )
    ]
    if mode == "score":
        return np.array([each.score for each in results])
    return np.array([1 - each.alignment.count("M") / len(each.alignment) for each in results])


def with_stringzilla(sequences):
    classes = np.zeros(256, np.uint8)
    classes[list(b"ACGT")] = range(4)
    scores = np.where(np.eye(32), 5, -4).astype(np.int8)
    core = stringzillas.DeviceScope(cpu_cores=1)
    held = {} if "+avx512f" in FEATURES else {"capabilities": ("serial", "haswell", "neon")}
    engine = stringzillas.SmithWatermanScores(classes, scores, open=-14, extend=-4, **held)
    return engine(stringzilla.Strs(sequences), device=core)[np.triu_indices(len(sequences), 1)]


def alike(ours, theirs):
    """Scores are equal. Peers break ties their own way, which moves an identity a little."""
    if ours.dtype.kind == "i":
        return np.array_equal(ours, theirs)
    return np.abs(ours - theirs).mean() < 0.005


def compare(title, sequences, scoring, measure):
    """Prints a row, and gives the lead."""
    is_long = len(sequences[0]) > 1000  # there the slower methods take minutes
    identities = PARASAIL_IDENTITIES[:2] if is_long else PARASAIL_IDENTITIES
    methods = PARASAIL_SCORES if measure == "score" else identities
    kind, method = min(
        methods, key=lambda each: seconds_of(partial(with_parasail, sequences[:32], scoring, *each))
    )
    contenders = {
        "dryas": partial(with_dryas, sequences, measure),
        "parasail": partial(with_parasail, sequences, scoring, kind, method),
    }
    if not is_long:
        mode = "score" if measure == "score" else "full"
        contenders["pyopal"] = partial(with_pyopal, sequences, scoring, mode)
    if measure == "score":
        contenders["StringZilla"] = partial(with_stringzilla, sequences)
    times = race(contenders, alike)
    speeds = {
        name: f"{cells_of(sequences) / each.median / 1e9:.3g} (±{50 * each.spread:.0f}%)"
        for name, each in times.items()
    }
    ours = times.pop("dryas")
    lead, cold = min(times.values()).median / ours.median, from_cold(contenders["dryas"])
    cells = (speeds.get(name, "") for name in ("dryas", *PEERS))
    print_row(f"{title}, {measure}", *cells, f"{lead:.1f}×", cold)
    return lead


WORK = {
    "alu": lambda: ("384 Alu", real_sequences("Alu*.fa", 384), DNA, "identity"),
    "16s": lambda: ("96 16S", real_sequences("ten_16s.100.fa.gz", 96), DNA, "identity"),
    "globins": lambda: ("400 globins", real_sequences("globins630.fa", 400), PROTEIN, "identity"),
    "score": lambda: ("512 related, of 288 bases", related_sequences([288] * 512), DNA, "score"),
    "unrelated": lambda: ("512 unrelated", unrelated_sequences(512, 288), DNA, "score"),
}

if __name__ == "__main__":
    warnings.simplefilter("ignore", dryas.DryasWarning)
    print_header("sequences", "dryas", *PEERS, "lead", "from cold")
    leads = [compare(*WORK[name]()) for name in sys.argv[1:] or WORK]
    print_lead("all-pairs Smith-Waterman, on one core", ", ".join(PEERS), *leads)
