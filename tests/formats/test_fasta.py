import gzip
import random

import pytest
from Bio import SeqIO

import dryas
from tests.alignments import relatives

CLEAN = ">a first one\nAC\nGT\n>b\nMKV\n"
RECORDS = [("a", "first one", "ACGT"), ("b", "", "MKV")]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", " \n\n"),
        CLEAN.rstrip(),
        "\ufeff" + CLEAN.replace(">b", "\ufeff>b"),
        "Reads from Monday\n; a comment\n" + CLEAN,
        "> a\tfirst one\nac gt\n>b\nMK-V*\n",
        "@a first one\nAC\nGT\n+\n@I\n+I\n\n@b\nMKV\n+b\n>>>\n",
    ],
)
def test_files_as_people_have_them(write, text):
    assert dryas.read_fasta(write(text, "in.fa")).collect() == RECORDS
    assert dryas.read_fasta(write(gzip.compress(text.encode()), "in.gz")).collect() == RECORDS
    assert dryas.read_fasta(write(text, "in.fa"), partitions=9).collect() == RECORDS


@pytest.mark.parametrize("partitions", [2, 7, 500])
def test_any_split_gives_the_same_records(write, partitions):
    sequences = relatives(random.Random(0), 50, 80)
    path = write("".join(f">s >\n{each[:9]}\n{each[9:]}\n" for each in sequences), "in.fa")
    assert [row.sequence for row in dryas.read_fasta(path, partitions=partitions)] == sequences


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN * 20 + "AC7T\n", r"line 101, record 40 \(b\): '7' is not a letter"),
        ("@a\nACGT\n+\nIIII\n@b\nAC", r"line 6, record 2 \(b\): the file ends inside"),
        ("@a\nACGT\n+\nIIIII\n", r"line 4, record 1 \(a\): the qualities do not match"),
        ("ACGTACGT\n", "line 1: .* >name"),
        ("x,y\n1,2\n", "line 1: this is not FASTA"),
        (b">a\nAC\n>caf\xe9\nAC\n", "line 3: this is not utf-8"),
    ],
)
def test_a_fault_is_named_with_its_record_and_line(write, text, message):
    with pytest.raises(dryas.InputError, match=message):
        dryas.read_fasta(write(text, "in.fa"), partitions=3).collect()


def test_the_public_samples_read_as_in_biopython(data):
    refused = []
    for path in sorted((data / "sequences" / "format").iterdir()):
        try:
            got = [(row.id, row.sequence) for row in dryas.read_fasta(path)]
        except dryas.InputError:
            refused.append(path.name.rpartition("_")[2])
            continue
        form = {".fastq": "fastq"}.get(path.suffix, "fasta-pearson")
        with (gzip.open if path.suffix == ".gz" else open)(path, "rt") as file:
            records = list(SeqIO.parse(file, "fasta-blast" if "blast" in path.name else form))
        assert got == [(each.id, str(each.seq).upper().replace("-", "")) for each in records]
    assert refused == ["reads.qual", "qual.fastq", "seq.cap.ace"]
