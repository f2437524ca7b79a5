"""`align`'s lists of pairs: the index, strands, top hits and details."""

import random
import warnings
from functools import cache

import numpy as np
import pytest
from Bio import SearchIO
from Bio.Align import substitution_matrices

import dryas
from dryas.apps import align
from dryas.apps.alignment import bound, finder, listing, search
from dryas.kernels import pieces
from tests.alignments import (
    best_alignment,
    drawn,
    family,
    measured,
    packed,
    relatives,
    replayed,
    turned,
    with_errors,
)
from tests.programs import dryas_command

pytestmark = pytest.mark.filterwarnings("ignore:some distances rest on a short overlap")

IUPAC = "ACGT" * 6 + "NRYKSB"
CLOSE = {"max_distance": 0.03, "min_coverage": 0.9}
EDNAFULL = substitution_matrices.load("NUC.4.4")


@cache
def score(x, y):
    return int(EDNAFULL[x, y])


@pytest.fixture
def always_filtered(monkeypatch):
    """However little the filters save, and in many blocks and runs."""
    monkeypatch.setattr(finder, "_FREE_STEPS", np.inf)
    monkeypatch.setattr(search, "_FEWEST_LETTERS", 900)
    monkeypatch.setattr(listing, "_PAIRS_AT_A_TIME", 50)


def unfiltered(monkeypatch, *sets, **options):
    with monkeypatch.context() as patch:
        patch.setattr(bound, "is_bounded", lambda rule: False)
        patch.setattr(search, "MOST_LETTERS", 3000)
        result = align(*sets, **options)
    assert result.aligned == result.pairs
    return result


def by_definition(queries, targets, measure, max_distance=9, min_coverage=0, strand="", top=None):
    rows = []
    for a, query in enumerate(queries):
        own = []
        for b, target in enumerate(targets or queries):
            if targets is None and (b == a if top else b <= a):
                continue
            ways = {"+": query, "-": turned(query)} if strand == "both" else {"+": query}
            counts = {way: best_alignment(each, target, score, 14, 4) for way, each in ways.items()}
            way = max(counts, key=lambda way: counts[way][0])
            value = np.float32(measured(measure, query, target, counts[way]))
            covers = sum(counts[way][2:4]) / min(len(query), len(target)) >= min_coverage
            if covers and (measure == "score" or value <= np.float32(max_distance)):
                own.append((a, b, value, way)[: 3 + (strand == "both")])
        if top:
            own = sorted(own, key=lambda row: -row[2] if measure == "score" else row[2])[:top]
        rows += own
    return rows


@pytest.mark.parametrize("has_targets", [False, True])
@pytest.mark.parametrize(
    ("measure", "options"),
    [
        ("identity", {"max_distance": 0.05, "min_coverage": 0.9, "strand": "both"}),
        ("identity", {"max_distance": 0.05, "min_coverage": 0.8, "strand": "forward", "top": 2}),
        ("identity", {"min_coverage": 0.9, "strand": "forward"}),
        ("coverage-identity", {"max_distance": 0.1, "strand": "both"}),
        ("kimura", {"max_distance": 0.2, "min_coverage": 0.5, "strand": "both", "top": 1}),
        ("score", {"top": 3, "strand": "forward"}),
    ],
)
def test_a_list_is_that_of_the_definition(measure, options, has_targets, always_filtered):
    choose = random.Random(measure)
    sequences = [choose.choice([str, turned])(each) for each in family(choose, 7, 45, 0.05, IUPAC)]
    sequences += choose.choices(sequences, k=3)
    choose.shuffle(sequences)
    queries, targets = (sequences[:4], sequences[3:]) if has_targets else (sequences, None)
    expected = by_definition(queries, targets, measure, **options)
    got = align(queries, against=targets, measure=measure, **options).values
    assert expected
    assert [row for row in got.tolist() if row[1] >= 0] == expected
    if "top" in options:
        assert got["a"].tolist() == sorted(got["a"])
        assert set(got["a"]) == set(range(len(queries)))


@pytest.mark.parametrize("seed", range(60))
def test_the_filter_drops_no_pair_that_aligning_all_keeps(seed, always_filtered, monkeypatch):
    choose = random.Random(seed)
    rate, letters = choose.choice([0, 0.01, 0.03, 0.03, 0.05]), choose.choice(["ACGT", "AC", IUPAC])
    lengths = choose.choice([[100, 200], [200, 300, 300], [12, 300, 500]])
    sequences = [each for n in lengths for each in family(choose, 14, n, rate, letters)]
    sequences = [choose.choice([str, str, turned])(each) for each in sequences]
    choose.shuffle(sequences)
    options = {
        "max_distance": rate,
        "min_coverage": choose.choice([0.75, 0.9, 0.9, 1]),
        "strand": choose.choice(["forward", "both"]),
        "top": choose.choice([None, None, 1, 3]),
        "against": choose.choice([None, sequences[::2]]),
        "details": True,
        **choose.choice([{}, {}, {"match": 2, "mismatch": -1, "gap_open": 1}]),
    }
    got, expected = align(sequences, **options), unfiltered(monkeypatch, sequences, **options)
    assert got.aligned < got.pairs
    assert (got.values.tobytes(), got.cigars) == (expected.values.tobytes(), expected.cigars)


@pytest.mark.parametrize("length", [100, 200, 233, 300])
@pytest.mark.parametrize("k", [7, 11, 12, 16])
def test_pairs_right_at_both_thresholds_are_kept(length, k, always_filtered, monkeypatch):
    """Each pair is searched at its own distance and coverage, and then just beyond either."""
    monkeypatch.setattr(bound, "piece_length", lambda rule, *_: k * bound.is_bounded(rule) or None)
    choose = random.Random(length + k)
    for _ in range(6):
        core, spare = drawn(choose, length), choose.randrange(length // 8)
        a = "A" * spare + with_errors(choose, core, choose.randint(1, length // 25))
        b = "C" * choose.randint(spare, spare + k) + core + "C" * choose.choice([0, 90])
        a, b = choose.sample([[a], [b]], 2)
        (own,) = align(a, against=b, details=True, strand="forward").values
        distance, sites = float(own["distance"]), own["matches"] + own["mismatches"]
        coverage = sites / min(len(a[0]), len(b[0]))
        for nearer, wider, count in (0, 0, 1), (1e-6, 0, 0), (0, 1e-9, int(coverage == 1)):
            limits = {"max_distance": distance - nearer, "min_coverage": min(coverage + wider, 1)}
            assert len(align(a, against=b, strand="forward", **limits).values) == count


@pytest.mark.parametrize("k", range(2, 17))
def test_no_span_has_fewer_whole_pieces_than_the_bound(k):
    for rate, shorter in (0.001, 90), (0.031, 250), (0.031, 101), (0.06, 180), (0.3, 60):
        for covered in range(1, shorter + 1, 3):
            spans = np.arange(covered, 2 * shorter)
            whole = (spans - k + 1) // k - np.floor(rate * np.minimum(spans, shorter))
            assert pieces.whole_pieces(k, shorter, covered, rate) <= max(whole.min(), 0)


def test_a_run_of_one_letter_hides_no_later_hit():
    """Its tally passes 2³²."""
    gene = drawn(random.Random(0), 60, "CGT")
    index = pieces.index_of(packed(["A" * 95_000 + gene]), 2, np.array([9]))
    found, _ = pieces.candidates(
        index, packed(["A" * 95_000, gene]), np.array([9, 9]), np.array([1, 1]), 1, 0
    )
    assert found[:, pieces.QUERY].tolist() == [0, 1]


@pytest.mark.filterwarnings("ignore:these records are empty")
def test_an_empty_record_among_long_ones_is_close_to_none():
    gene = drawn(random.Random(0), 100)
    sequences = [gene, "", gene[1:]]
    assert align(sequences).values[1].tolist() == [1, 0, 1]
    assert align(sequences, top=1).values["b"].tolist() == [2, -1, 0]
    assert align(sequences, **CLOSE).values.tolist() == [(0, 2, 0)]


def test_97_matches_in_100_columns_are_97_percent():
    a = drawn(random.Random(0), 100, "ACG")
    b = "".join("T" if place in (20, 50, 80) else letter for place, letter in enumerate(a))
    assert align([a, b], max_distance=0.03, min_coverage=1).values.tolist() == [
        (0, 1, np.float32(0.03))
    ]


def test_proteins_are_filtered_too(monkeypatch):
    choose, letters = random.Random(0), "ARNDCQEGHILKMFPSTWYV"
    sequences = [each for _ in range(9) for each in family(choose, 5, 150, 0.1, letters)]
    options = {"max_distance": 0.1, "min_coverage": 0.8}
    got = align(sequences, **options)
    assert len(got.values)
    assert got.aligned < got.pairs / 5
    assert got.values.tolist() == unfiltered(monkeypatch, sequences, **options).values.tolist()


def test_where_most_pairs_pass_all_are_aligned(data, monkeypatch):
    sequences = dryas.read_fasta(data / "sequences" / "AluYa5.fa").take(120)
    options = {"max_distance": 0.08, "min_coverage": 0.9}
    got = align(sequences, **options)
    monkeypatch.setattr(finder, "_FREE_STEPS", np.inf)
    filtered = align(sequences, **options)
    assert filtered.aligned < got.aligned == got.pairs
    assert got.values.tolist() == filtered.values.tolist()


def test_real_reads_lose_no_reference(data, monkeypatch):
    reads = dryas.read_fasta(data / "sequences" / "sam1F.fastq.gz").take(30)
    references = dryas.read_fasta(data / "sequences" / "ten_16s.100.fa.gz")
    related = references.filter(lambda row: "Bacteroidales" in row.id).collect()
    got = align(reads, against=related, strand="both", **CLOSE)
    expected = unfiltered(monkeypatch, reads, against=related, strand="both", **CLOSE)
    assert len(got.values) > 10
    assert got.aligned < got.pairs / 20
    assert got.values.tolist() == expected.values.tolist()


def test_more_candidates_than_fit_at_once_are_all_kept():
    choose = random.Random(0)
    ancestor = drawn(choose, 60)
    copies = [
        ancestor + drawn(choose, 2) + "".join(f"{i:010b}").translate({48: "A", 49: "C"})
        for i in range(760)
    ]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(search, "_FEWEST_LETTERS", 10**6)
        got = align(copies, against=copies, max_distance=0, min_coverage=0.8, top=1, strand="both")
    assert got.blocks == 1
    assert len(copies) ** 2 > 2 * pieces._MOST_CANDIDATES
    assert got.values["distance"].tolist() == [0] * len(copies)
    assert (got.values["b"] <= got.values["a"]).all()


@pytest.mark.parametrize("strand", ["forward", "both"])
def test_details_replay_to_the_best_alignment(strand):
    choose = random.Random(3)
    sequences = [choose.choice([str, turned])(each) for each in relatives(choose, 8, 70, IUPAC)]
    result = align(sequences, details=True, strand=strand, gap_open=6, gap_extend=1)
    assert len(result.values) == len(result.cigars) == 28
    for row, cigar in zip(result.values, result.cigars, strict=True):
        a, b = sequences[row["a"]], sequences[row["b"]]
        way = turned if strand == "both" and row["strand"] == "-" else str
        spans = way(a[row["a_start"] - 1 : row["a_end"]]), b[row["b_start"] - 1 : row["b_end"]]
        counts = row[["score", "columns", "matches", "mismatches"]].item()
        assert replayed(*spans, cigar, score, 6, 1)[:4] == counts
        assert best_alignment(way(a), b, score, 6, 1)[:4] == counts
        assert row["gaps"] == counts[1] - counts[2] - counts[3]


REFERENCE = "TTTTTGATTACAGGCATGAGCCACCGCGCCCGGCCTAATTGTCAGTTTTT"
READ = "GATTACAGGCATGAGCCCGCGCCCGGCCTTATTGTCAG"  # lacks AC, and has T for A
READS = {"f": READ, "r": turned(READ), "none": "ACACACACACACACACACAC"}
HITS = {"against": {"ref": REFERENCE}, "max_distance": 0.1, "min_coverage": 0.9, "strand": "both"}


def test_a_query_without_a_hit_keeps_an_empty_row(tmp_path):
    align(READS, top=1, details=True, output=tmp_path / "hits.csv", **HITS)
    assert (tmp_path / "hits.csv").read_text().splitlines() == [
        "a,b,distance,strand,score,columns,matches,mismatches,gaps,gap_opens,"
        "a_start,a_end,b_start,b_end,cigar",
        "f,ref,0.075,+,163,40,37,1,2,1,1,38,6,45,16=2D13=1X8=",
        "r,ref,0.075,-,163,40,37,1,2,1,1,38,6,45,16=2D13=1X8=",
        "none" + "," * 14,
    ]


def test_biopython_reads_the_blast_layout(tmp_path):
    align(READS, top=1, output=tmp_path / "hits.b6", **HITS)
    found = [each[0][0] for each in SearchIO.parse(tmp_path / "hits.b6", "blast-tab")]
    assert [(each.query_id, each.hit_id, each.hit_strand) for each in found] == [
        ("f", "ref", 1),
        ("r", "ref", -1),
    ]
    for each in found:
        assert (each.query_range, each.hit_range) == ((0, 38), (5, 45))
        assert (each.ident_pct, each.aln_span, each.mismatch_num) == (92.5, 40, 1)
        assert (each.gapopen_num, each.bitscore) == (1, 163)


def test_the_command_prints_the_alignment_of_two_sequences(write, tmp_path):
    path = write(f">read\n{turned(READ)}\n>ref\n{REFERENCE}\n", "two.fa")
    done = dryas_command("align", path, "--details", "--strand", "both", "-o", tmp_path / "o.csv")
    assert done.stdout.strip().splitlines() == [
        "read     38 GATTACAGGCATGAGC--CCGCGCCCGGCCTTATTGTCAG 1",
        "            ||||||||||||||||  |||||||||||||.||||||||",
        "ref       6 GATTACAGGCATGAGCCACCGCGCCCGGCCTAATTGTCAG 45",
    ]
    assert "aligned every pair, since the index needs both" in done.stderr


def test_a_matrix_has_the_better_strand():
    sequences = [READ, turned(READ), turned(REFERENCE)]
    assert align(sequences, strand="both", measure="score").values[0].tolist() == [190, 190, 163]


@pytest.mark.parametrize("command", [align, dryas.apps.embed, dryas.apps.cluster])
def test_reads_on_both_strands_get_a_warning_unless_one_is_named(command):
    choose = random.Random(0)
    gene = drawn(choose, 250)
    reads = [with_errors(choose, gene, 5) for _ in range(6)]
    mixed = [*reads, turned(gene).replace("T", "U")]
    with pytest.warns(dryas.DryasWarning, match="reverse complement.*--strand both"):
        command(mixed)
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*reverse complement")
        command(reads)
        command(mixed, strand="forward")
        command(mixed, strand="Both")


@pytest.mark.parametrize("name", ["AluY.fa", "ten_16s.100.fa.gz", "sam1F.fastq.gz"])
@pytest.mark.filterwarnings("error:.*reverse complement")
def test_real_sequences_on_one_strand_get_no_warning(data, name):
    assert len(align(dryas.read_fasta(data / "sequences" / name).take(300), **CLOSE).values)


@pytest.mark.parametrize("options", [{}, {"measure": "kimura"}, {"measure": "identity", "top": 1}])
def test_a_distance_that_rests_on_a_short_overlap_gets_a_warning(options):
    pair = {"x": "AAAAAAAACG", "y": "CGTTTTTTTT"}
    with pytest.warns(dryas.DryasWarning, match="short overlap: x and y"):
        align(pair, **options)
    with warnings.catch_warnings(action="error"):
        align(pair, **options, min_coverage=0.1)
        align(pair, **options | {"measure": "coverage-identity"})
        align([READ, REFERENCE], **options)


def test_a_long_job_says_at_its_start_that_it_has_no_index(monkeypatch):
    monkeypatch.setattr(listing, "_LONG_JOB", 100)
    with pytest.warns(dryas.DryasWarning, match="every pair will be aligned.*too few"):
        align([READ, REFERENCE], max_distance=0.3, min_coverage=0.9)


@pytest.mark.parametrize(
    ("sequences", "options", "message"),
    [
        (["ACGT"], {"min_coverage": 90}, "from 0 to 1, such as 0.9, not 90"),
        (["ACGT"], {"min_coverage": float("nan")}, "from 0 to 1"),
        (["ACGT"], {"min_coverage": 0.9, "max_distance": 3}, "from 0 to 1, such as 0.03"),
        (["ACGT"], {"top": 0}, "top must be a whole number"),
        (["ACGT"], {"strand": "minus"}, "forward or both"),
        (["MKVLE"], {"strand": "both"}, "protein has only one strand"),
        (["ACGT"], {"details": True, "output": "d.npy"}, "cannot hold"),
        (["ACGT"], {"top": 1, "output": "d.phy"}, "square"),
        (["A" * 40_000] * 2, {"details": True}, "limit of 1,000,000,000"),
    ],
)
def test_a_bad_request_is_refused(sequences, options, message):
    with pytest.raises(dryas.InputError, match=message):
        align(sequences, **options)


@pytest.mark.parametrize(
    ("text", "message"),
    [("  A C\nA 1 0\nC 0 1", "has G, which"), ("  A T\nA 2 0\nT 0 1", "two strands unlike")],
)
def test_both_strands_need_a_matrix_that_suits_them(write, text, message):
    with pytest.raises(dryas.InputError, match=message):
        align([text[2] + text[4]], matrix=write(text, "mine.txt"), strand="both")
