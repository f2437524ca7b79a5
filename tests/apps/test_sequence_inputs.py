"""What `align` and `embed` take as sequences."""

import random

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from Bio.Align import MultipleSeqAlignment
from Bio.Seq import Seq
from Bio.SeqRecord import SeqRecord

import dryas
from dryas.apps import align, embed
from tests.needs import scikit_bio

pytestmark = pytest.mark.filterwarnings("error::dryas.DryasWarning")

GENES = {"a": "ACGTACGTAC", "b": "ACGTTCGTAC", "c": "ACGAACGTTC"}
COLUMNS = {"id": list(GENES), "length": [10] * 3, "sequence": list(GENES.values())}
RECORDS = [SeqRecord(Seq(letters), name) for name, letters in GENES.items()]


def of_scikit_bio():
    return [scikit_bio().DNA(letters, {"id": name}) for name, letters in GENES.items()]


FORMS = {
    "records": lambda: RECORDS,
    "iterator": lambda: iter(RECORDS),
    "records by id": lambda: {record.id: record for record in RECORDS},
    "Biopython's alignment": lambda: MultipleSeqAlignment(RECORDS),
    "scikit-bio": of_scikit_bio,
    "scikit-bio's alignment": lambda: scikit_bio().TabularMSA(of_scikit_bio()),
    "series": lambda: pd.Series(GENES),
    "pandas": lambda: pd.DataFrame(COLUMNS),
    "pandas with labels": lambda: pd.DataFrame(COLUMNS).set_index("id")[["sequence"]],
    "polars": lambda: pl.DataFrame(COLUMNS),
    "arrow": lambda: pa.table(COLUMNS),
    "dicts": lambda: pa.table(COLUMNS).to_pylist(),
}


@pytest.mark.parametrize("form", FORMS)
def test_objects_are_read_as_their_sequences(form):
    result = align(FORMS[form]())
    assert result.ids == list(GENES)
    np.testing.assert_array_equal(result.values, align(GENES).values)
    assert embed(FORMS[form]()).ids == list(GENES)


@pytest.mark.parametrize("form", ["record", "Seq", "scikit-bio"])
def test_one_sequence_is_not_a_list_of_its_letters(form):
    one = {"record": RECORDS[0], "Seq": RECORDS[0].seq}.get(form) or of_scikit_bio()[0]
    assert align(one, against=GENES, measure="score").values.tolist()[0][:2] == [50, 41]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (pd.DataFrame({"gene": ["ACGT"], "tag": ["AC"]}), "no column named sequence"),
        (set(GENES.values()), "not a set"),
        (COLUMNS, "record 1 has .* for its sequence"),
    ],
)
def test_other_objects_are_refused(source, message):
    with pytest.raises(dryas.InputError, match=message):
        align(source)


@pytest.mark.parametrize(("letters", "unknown"), [("ACGT{}GGTCA", "N"), ("MKVLE{}WFQLE", "X")])
def test_a_question_mark_scores_as_the_unknown_letter(letters, unknown):
    def scores(mark):
        return align([letters.format(mark * 9), letters.format("A" * 9)], measure="score").values

    np.testing.assert_array_equal(scores("?"), scores(unknown))


@pytest.mark.parametrize(
    "protein",
    [
        "GAGAGSGAGAGSGAGAGSGAGAGY" * 3,
        "GAGAGY" * 10,
        "GGGGSGGGGSGGGGS",
        "MDCGCATGGSCTCAGSCKCKNCKCTSCKKSCCSCCAGCAKCAGGCVCKG",
    ],
)
def test_protein_that_is_scored_as_dna_gets_a_warning(protein):
    with pytest.warns(dryas.DryasWarning, match="sequence2 looks like protein.*--matrix"):
        align(["ACGT" * 20, protein], measure="score")
    assert align([protein], matrix="EDNAFULL").alphabet == "nucleotide"


def test_dna_with_doubts_gets_no_warning(data):
    rng = random.Random(0)
    primers = ["GTGYCAGCMGCCGCGGTAA", "GGDACWGGWTGAACWGTWTAYCCHCC", "GARGGNTAYGAYGGNAARTGG"]
    others = ["NNK" * 20, "N" * 90 + "ACGR", "".join(rng.choices("ACGT" * 5 + "RYRYSWKM", k=300))]
    assert align(primers + others, measure="score").alphabet == "nucleotide"
    references = data / "sequences" / "ten_16s.100.fa.gz"
    genes = dryas.read_fasta(references).take(300)
    assert align(primers, against=genes, measure="score", strand="forward").alphabet == "nucleotide"
