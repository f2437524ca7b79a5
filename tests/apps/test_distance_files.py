"""Matrices of distances, as `embed` reads them."""

import random

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from Bio import AlignIO
from Bio.Align import MultipleSeqAlignment
from Bio.Phylo.TreeConstruction import DistanceMatrix
from Bio.Seq import Seq
from Bio.SeqRecord import SeqRecord
from scipy.spatial.distance import pdist, squareform

import dryas
from dryas.apps.embedding.distance_files import is_matrix_file, read_matrix
from dryas.apps.embedding.phylip import is_phylip
from dryas.formats.csv_layout import Hints
from tests.alignments import relatives
from tests.needs import scikit_bio

VALUES = squareform(pdist(np.random.default_rng(0).random((12, 2)))).round(4)
PARTS = {
    "square": lambda row, i: row,
    "lower": lambda row, i: row[:i],
    "lower with diagonal": lambda row, i: row[: i + 1],
    "upper": lambda row, i: row[i + 1 :],
    "upper with diagonal": lambda row, i: row[i:],
}
NAMES = {  # each with the start of its row
    "relaxed": ("a_rather_long_name{}", "{} "),
    "numbers": ("{}", "{} "),
    "tab": ("E. coli K {}", "{}\t"),
    "spaces": ("Taxon {}", "{:10}"),
    "touching": ("Sequence{:02}", "{}"),
    "touching, with spaces": ("H. sap. {:02}", "{}"),
}


def assert_read(path, ids, values=VALUES):
    assert is_matrix_file(str(path), Hints())
    matrix = read_matrix(str(path), Hints())
    assert matrix.ids == ids
    np.testing.assert_array_equal(matrix.values.astype(np.float32), np.float32(values))


@pytest.mark.parametrize("names", NAMES)
@pytest.mark.parametrize("part", PARTS)
def test_phylip_in_each_shape_with_each_kind_of_name(write, part, names):
    name, start = NAMES[names]
    for count, width in (12, 99), (12, 5), (3, 99), (2, 99):
        ids, lines = [name.format(i + 1) for i in range(count)], [f"   {count}"]
        for i, row in enumerate(VALUES[:count, :count]):
            words = [f"{value:.4f}" for value in PARTS[part](row, i)]
            wrapped = [" ".join(words[at : at + width]) for at in range(0, len(words), width)]
            lines.append(start.format(ids[i]) + "\n ".join(wrapped))
        path = write("\n".join(lines) + "\n", "matrix.dist")
        assert_read(path, ids, VALUES[:count, :count])


def test_phylip_as_biopython_and_scikit_bio_write_it(tmp_path):
    ids, path = [f"taxon_number_{i}" for i in range(12)], tmp_path / "matrix.txt"
    with path.open("w") as file:
        rows = [row[: i + 1] for i, row in enumerate(VALUES.tolist())]
        DistanceMatrix(ids, rows).format_phylip(file)
    assert_read(path, ids)
    for form in "phylip_dm", "lsmat":
        scikit_bio().DistanceMatrix(VALUES, ids).write(path, form)
        assert_read(path, ids)
    places = dryas.apps.embed(path).coordinates
    np.testing.assert_allclose(squareform(pdist(places)), VALUES, atol=1e-3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("3\na\nb 1\n", "line 4: the matrix ends after 2 of its 3 rows"),
        ("3\na 0 1 2\nb 1 0 3\nc 2 3\n", "line 4: row 3 .* a name and 3 distances"),
        ("3\na 0 1 2\nb 1 0 x\nc 2 3 0\n", "line 3: 'x' is not a distance"),
        ("2\na 0 1\nb 1 0\n2\na 0 1\nb 1 0\n", "line 4: there is more after"),
        ("2\na 100 97\nb 97 100\n", "the diagonal is not 0"),
        ("2\na 100.0\nb 97.0 100.0\n", "the diagonal is not 0"),
        ("a 0 1\nb 1 0\n", "line 1: .* starts with its number of rows"),
    ],
)
def test_a_fault_in_phylip_is_named_with_its_line(write, text, message):
    with pytest.raises(dryas.InputError, match=message):
        dryas.apps.embed(write(text, "matrix.phy"))


@pytest.mark.parametrize("name", ["genes.phy", "genes.txt"])
@pytest.mark.parametrize("form", ["phylip", "phylip-relaxed", "phylip-sequential"])
def test_an_alignment_in_phylip_is_refused_by_name(tmp_path, form, name):
    records = [SeqRecord(Seq("ACGT-ACGTA" * 9), f"s{i}") for i in range(3)]
    AlignIO.write(MultipleSeqAlignment(records), tmp_path / name, form)
    with pytest.raises(dryas.InputError, match="is an alignment in PHYLIP"):
        dryas.apps.embed(tmp_path / name)


@pytest.mark.parametrize("text", ["3\n1\n2\n5\n", "2\n0\n0\n0\n", "3\nC 1 2 3\nH 2 3 4\nH 1 1 1\n"])
def test_points_under_a_count_are_not_phylip(write, text):
    assert not is_phylip(str(write(text, "points.txt")), "utf-8")


ODD_IDS = [
    "7",
    "007",
    "1.5",
    "1e5",
    "NA",
    "nan",
    "#x",
    "a,b",
    "a;b;c",
    "a|b",
    '"q"',
    "é",
    "id",
    "0",
]


@pytest.mark.filterwarnings("ignore:these records are empty")
@pytest.mark.parametrize("seed", range(8))
def test_whatever_align_writes_reads_back_equal(tmp_path, seed):
    rng = random.Random(seed)
    count = rng.choice([2, 3, 4, 9, 14])
    pool = rng.choice([ODD_IDS, list(map(str, range(14))), [f"k;p;c{n}|gi,{n}" for n in range(14)]])
    ids = pool[:count] if seed % 2 else rng.sample(pool, count)
    genes = dict(zip(ids, relatives(rng, count, 60), strict=True))
    if count > 4:
        genes[ids[3]] = ""
    for against in None, dict(list(genes.items())[1:]):
        for name in "d.npy", "d.csv", "d.tsv", "d.tsv.gz", *["d.phy"] * (not against):
            written = dryas.apps.align(genes, against=against, output=tmp_path / name)
            matrix = read_matrix(str(tmp_path / name), Hints())
            assert (matrix.ids, matrix.column_ids) == (ids, written.against_ids)
            np.testing.assert_array_equal(matrix.values.astype(np.float32), written.values)
            assert dryas.apps.embed(tmp_path / name).kind == "distances"


def test_a_long_matrix_against_a_sample_is_not_taken_for_points(tmp_path):
    genes = {f"s{i}": each for i, each in enumerate(relatives(random.Random(0), 400, 40))}
    result = dryas.apps.align(genes, against=list(genes.items())[-5:], output=tmp_path / "d.csv")
    assert dryas.apps.embed(tmp_path / "d.csv").stress == pytest.approx(
        dryas.apps.embed(result).stress
    )


def test_a_matrix_as_a_spreadsheet_leaves_it(write):
    text = ",a,b,c\na,0,3,4\nb,3,0,5\nc,4,5,0\n"
    assert dryas.apps.embed(write(text.replace(",", ";"))).kind == "distances"
    with pytest.raises(dryas.InputError, match="last line looks like totals"):
        dryas.apps.embed(write(text + "Total,7,8,9\n"))
    with pytest.warns(dryas.DryasWarning, match="named as its columns are, but is read as points"):
        dryas.apps.embed(write("c,b,a,name\n4,3,0,a\n5,0,3,b\n0,5,4,c\n"))


def test_points_named_by_handles_are_not_fastq(write):
    assert dryas.apps.embed(write("@ann,1,2\n@bob,3,5\n@cy,0,9\n")).ids == ["@ann", "@bob", "@cy"]


def test_a_triangle_of_identities_gets_a_warning(write):
    with pytest.warns(dryas.DryasWarning, match="as identities in percent are"):
        dryas.apps.embed(write("3\na.fa\nb.fa\t98.50\nc.fa\t0.00\t81.25\n", "skani_matrix"))


def test_distances_in_memory_are_not_taken_for_points():
    ids = [f"t{i}" for i in range(12)]
    frame = pd.DataFrame(VALUES, ids, ids)
    triangle = [row[: i + 1] for i, row in enumerate(VALUES.tolist())]
    expected = dryas.apps.embed(VALUES)
    named = scikit_bio().DistanceMatrix(VALUES, ids), DistanceMatrix(ids, triangle)
    for source in *named, frame, frame[ids[::-1]], frame.reset_index(), pl.from_pandas(frame):
        result = dryas.apps.embed(source)
        assert (result.kind, result.ids) == ("distances", ids)
        np.testing.assert_array_equal(result.coordinates, expected.coordinates)
    for source in VALUES.tolist(), pd.DataFrame(VALUES):
        assert dryas.apps.embed(source).stress == expected.stress
    for source in named:
        with pytest.raises(dryas.InputError, match="holds distances, not points"):
            dryas.apps.kmeans(source, 2)
    with pytest.raises(dryas.InputError, match="sparse matrix leaves distances out"):
        dryas.apps.embed(scipy.sparse.csr_array(VALUES))
    with pytest.raises(dryas.InputError, match="a distance is nan"):
        dryas.apps.embed(np.ma.masked_greater(VALUES, 0.8))


def test_a_condensed_matrix_is_read_if_kind_says_so():
    condensed = squareform(VALUES)
    with pytest.warns(dryas.DryasWarning, match="distances among 12 items.*kind="):
        assert dryas.apps.embed(condensed).kind == "points"
    assert dryas.apps.embed(condensed, kind="distances").stress == dryas.apps.embed(VALUES).stress


@pytest.mark.parametrize(
    "text",
    [
        ",a,b,c,\na,0,3,4,\nb,3,0,5,\nc,4,5,0,\n",
        '"a" "b" "c"\n"a" 0 3 4\n"b" 3 0 5\n"c" 4 5 0\n',
        "3\na\nb 3.0D+00\nc 4.0D+00 5.0D+00\n",
        "id;a;b;c\na;0;3,0;4\nb;3;0;5\nc;4;5;0\n",
    ],
)
def test_a_table_of_distances_as_people_save_it(write, text):
    result = dryas.apps.embed(write(text))
    assert result.ids == ["a", "b", "c"]
    assert np.linalg.norm(result.coordinates[1] - result.coordinates[2]) == pytest.approx(5, 1e-3)
