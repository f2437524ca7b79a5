import random
import shutil

import numpy as np
import pytest
from Bio.Align import PairwiseAligner, substitution_matrices

import dryas
from dryas.apps import align
from tests.alignments import best_alignment, measured, relatives
from tests.needs import scikit_bio

MEASURES = ["identity", "coverage-identity", "score", "jukes-cantor", "kimura"]
DNA, PROTEIN = ("NUC.4.4", 14, 4), ("BLOSUM62", 11, 1)


def by_definition(measure, rows, columns, name, gap_open, gap_extend):
    table = substitution_matrices.load(name)
    scores = {(x, y): int(table[x, y]) for x in table.alphabet for y in table.alphabet}

    def value(a, b):
        counts = best_alignment(a, b, lambda x, y: scores[x, y], gap_open, gap_extend)
        return measured(measure, a, b, counts)

    return np.array([[value(a, b) for b in columns] for a in rows])


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr("dryas.apps.alignment.strips._MOST_SEQUENCES", 4)


@pytest.mark.parametrize("measure", MEASURES)
@pytest.mark.parametrize("seed", range(3))
def test_every_measure_equals_the_definition(measure, seed, small_blocks):
    choose = random.Random(seed)
    sequences = relatives(choose, 11, 40, "ACGTACGTACGTACGTNRY")
    sequences += choose.sample(sequences, 3)
    expected = by_definition(measure, sequences, sequences, *DNA)

    against = align(sequences[:5], against=sequences[::-1], measure=measure)
    np.testing.assert_allclose(against.values, expected[:5, ::-1], rtol=1e-6, atol=1e-9)
    if measure != "score":
        np.fill_diagonal(expected, 0)
    result = align(sequences, measure=measure)
    np.testing.assert_allclose(result.values, expected, rtol=1e-6, atol=1e-9)
    assert result.values.dtype == (np.int32 if measure == "score" else np.float32)
    assert result.undefined == np.isnan(expected).sum() // 2
    assert result.blocks > 3


@pytest.mark.parametrize("measure", MEASURES[:3])
def test_protein_equals_the_definition(measure):
    sequences = relatives(random.Random(1), 8, 50, "ARNDCQEGHILKMFPSTWYV")
    result = align(sequences[:4], against=sequences, measure=measure)
    assert (result.alphabet, result.matrix) == ("protein", "BLOSUM62")
    expected = by_definition(measure, sequences[:4], sequences, *PROTEIN)
    np.testing.assert_allclose(result.values, expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("name", "count", "scoring"),
    [("AluSz.fa", 40, DNA), ("ten_16s.100.fa.gz", 9, DNA), ("globins45.fa", 45, PROTEIN)],
)
def test_scores_of_real_sequences_equal_biopythons(data, name, count, scoring):
    sample = random.Random(0).sample(dryas.read_fasta(data / "sequences" / name).collect(), count)
    peer = PairwiseAligner(mode="local", open_gap_score=-scoring[1], extend_gap_score=-scoring[2])
    peer.substitution_matrix = substitution_matrices.load(scoring[0])
    expected = [[peer.score(a.sequence, b.sequence) for b in sample] for a in sample]
    np.testing.assert_array_equal(align(sample, measure="score").values, expected)


GAPPED = ["ACGTACGTCCATGCATGC", "ACGTACGTATGCATGC"]
UNIT = {"match": 1, "mismatch": -1, "gap_open": 5, "gap_extend": 1}


@pytest.mark.parametrize(
    ("pair", "options", "expected"),
    [
        (["acgu", "ACGT"], {}, 0),
        (["MKV*", "MK-V"], {}, 0),
        (["MKU", "MKV"], {}, 0),
        (["A" * 7000] * 2, {"measure": "score"}, 35000),
        (GAPPED, {"gap_open": 10, "gap_extend": 1, "measure": "score"}, 69),
        (GAPPED, {"gap_open": 10, "gap_extend": 1}, 1 - 16 / 18),
        (["ACGTA", "ACGAA"], UNIT, 0),
        (["ACGTA", "ACGAA"], {**UNIT, "measure": "coverage-identity"}, 1 - 3 / 5),
        (["AAAAAAAACG", "CGTTTTTTTT"], {}, 0),
        (["AAAAAAAACG", "CGTTTTTTTT"], {"measure": "Coverage_Identity"}, 0.8),
        (["AAAA", "CCCC"], {}, 1),
        (["AAAA", "CCCC"], {"measure": "kimura"}, np.nan),
        (["ACGT", "ACGT"], {"matrix": "blosum62", "measure": "score"}, 4 + 9 + 6 + 5),
    ],
)
def test_known_answers_in_either_order(pair, options, expected):
    for order in pair, pair[::-1]:
        np.testing.assert_equal(align(order, **options).values[0, 1], np.float32(expected))


def test_an_empty_record_is_far_from_all_and_named(write):
    path = write(">a\nACGT\n>hollow\n>b\nACGT\n", "in.fa")
    with pytest.warns(dryas.DryasWarning, match="hollow"):
        distances, scores = (align(path, measure=each).values for each in ("identity", "score"))
    assert distances.tolist() == [[0, 1, 0], [1, 0, 1], [0, 1, 0]]
    assert scores[1].tolist() == [0, 0, 0]


def test_two_records_of_a_file_with_one_id_are_kept_in_order(write):
    with pytest.warns(dryas.DryasWarning, match="repeat.*: a"):
        result = align(write(">a\nAC\n>a\nACGT\n", "in.fa"), measure="score")
    assert (result.ids, result.values.tolist()) == (["a", "a"], [[10, 10], [10, 20]])


def test_a_matrix_file_is_used(write):
    matrix = write("# mine\r\n   A  C\r\nA  7 -1\r\nC -1  2\r\n", "mine.txt")
    assert align(["AAC", "AAC"], matrix=matrix, measure="score").values[0, 1] == 16


@pytest.mark.parametrize(("name", "form"), [("d.tsv", "lsmat"), ("d.phy", "phylip_dm")])
def test_scikit_bio_reads_the_text_and_repeated_ids_get_a_suffix(tmp_path, name, form):
    ids = ["x", "a_rather_long_name", "x", "x_2"]
    records = list(zip(ids, relatives(random.Random(0), 4, 90), strict=True))
    with pytest.warns(dryas.DryasWarning, match="repeat.*: x"):
        result = align(records, output=tmp_path / name)
    read = scikit_bio().DistanceMatrix.read(tmp_path / name, format=form)
    assert result.ids == ids
    assert read.ids == ("x", "a_rather_long_name", "x_3", "x_2")
    np.testing.assert_array_equal(read.data.astype(np.float32), result.values)


def test_an_id_never_becomes_a_formula(tmp_path):
    align({"=1+1": "ACGT", "a,b": "ACGT"}, max_distance=0, output=tmp_path / "close.csv")
    assert (tmp_path / "close.csv").read_text() == 'a,b,distance\n\'=1+1,"a,b",0\n'


def test_npy_has_its_ids_beside_it(tmp_path):
    result = align({"a": "ACGT"}, against={"b": "AC", "c": "TTGT"}, output=tmp_path / "d.npy")
    np.testing.assert_array_equal(np.load(tmp_path / "d.npy"), result.values)
    texts = {path.name: path.read_text() for path in tmp_path.iterdir() if path.suffix != ".npy"}
    assert texts == {"d.ids.txt": "a\n", "d.against.ids.txt": "b\nc\n"}


@pytest.mark.parametrize("limit", [0, 0.2, 1])
def test_close_pairs_are_those_of_the_matrix(limit, small_blocks):
    sequences = relatives(random.Random(2), 15, 60) * 2
    matrix = align(sequences, measure="coverage-identity").values
    close = matrix <= np.float32(limit)
    for options, wanted in [({}, np.triu(close, 1)), ({"against": sequences}, close)]:
        expected = [(a, b, matrix[a, b]) for a, b in np.argwhere(wanted)]
        assert align(sequences, max_distance=limit, **options).values.tolist() == expected


def test_identical_sequences_are_aligned_once():
    assert align(["ACGT" * 100] * 2000).blocks == 1


def test_too_little_disk_is_reported_before_any_work(tmp_path, monkeypatch):
    usage = shutil.disk_usage(tmp_path)._replace(free=10**9)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(dryas.InputError, match=r"needs 40 GB of disk .* has 1 GB free"):
        align(["ACGT"] * 100_000, output=tmp_path / "d.npy")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("sequences", "options", "message"),
    [
        ([], {}, "no sequences"),
        (["A" * 200_001], {}, "limit is 200,000"),
        (["ACGT" * 9 + "E"], {}, "'E' is not a base"),
        (["MKVLE"], {"measure": "kimura"}, "this is protein"),
        (["ACGT"], {"measure": "hamming"}, "choose from identity"),
        (["ACGT"], {"measure": "score", "max_distance": 1}, "needs a distance"),
        (["ACGT"], {"max_distance": float("nan")}, "0 or more"),
        (["ACGT"], {"match": 1}, "both a match and a mismatch"),
        (["ACGT"], {"gap_open": -14}, "from 0 to 1000"),
        (["ACGT"], {"gap_open": 2, "gap_extend": 3}, "from 0 to 2"),
        (["ACGT"], {"matrix": "BLOSUM63"}, "neither a file nor a matrix"),
        (["ACGT"], {"output": "d.xlsx"}, "end its name in"),
        (["ACGT"], {"output": "d.phy", "against": ["AC"]}, "square"),
        ([1.5], {}, "record 1 is a float"),
    ],
)
def test_a_bad_request_is_refused(sequences, options, message):
    with pytest.raises(dryas.InputError, match=message):
        align(sequences, **options)
