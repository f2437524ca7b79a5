import gzip
import random

import pytest
from Bio import SeqIO
from Bio.Seq import Seq
from Bio.SeqRecord import SeqRecord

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


def test_a_question_mark_stays_and_a_gap_takes_its_quality_with_it(write):
    assert dryas.read_fasta(write(">a\nAC??G_T--\n"), quality=True).collect() == [
        ("a", "", "AC??GT", None)
    ]
    (row,) = dryas.read_fasta(write("@a\nAC.G-T\n+\n123456\n"), quality=True)
    assert (row.sequence, row.quality) == ("ACGT", "1246")


@pytest.mark.parametrize("width", [1, 3, 1000])
@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_fastq_is_split_between_records_whatever_its_qualities(write, width, end):
    rng, records, lines = random.Random(width), [], []
    for number in range(600):
        length = rng.randrange(25)
        letters, quality = ("".join(rng.choices(each, k=length)) for each in ("ACGT", "@+AA>"))
        records.append((f"r{number}", "", letters, quality))
        for head, text in (f"@r{number}", letters), ("+", quality):
            lines += [head, *(text[at : at + width] for at in range(0, length or 1, width))]
    path = write((end.join(lines) + end).encode(), "in.fq")
    for partitions in 8, 40, 700:
        parts = list(dryas.read_fasta(path, quality=True, partitions=partitions).partitions())
        assert [row for part in parts for row in part] == records
        assert sum(map(bool, parts)) >= min(partitions, 40)


def test_qualities_that_are_whole_records_never_become_rows(write):
    inner = "@a\nAA\n+b\nII\n" * 100
    path = write(f"@outer\n{'A' * 800}\n+\n{inner}", "in.fq")
    assert [row.id for row in dryas.read_fasta(path, partitions=1)] == ["outer"]
    with pytest.raises(dryas.InputError, match=r"cannot be split; .*partitions=1"):
        dryas.read_fasta(path, partitions=4).collect()


def test_a_fault_in_split_fastq_has_its_true_line(write):
    good = "@a\nACGT\n+\nIIII\n" * 100
    for partitions in range(1, 30, 4):
        with pytest.raises(dryas.InputError, match=r"line 404, record 101 \(b\): the qualities"):
            dryas.read_fasta(
                write(f"{good}@b\nACGT\n+\nIII\n{good}"), partitions=partitions
            ).count()


def by_biopython(path, form):
    records = [
        SeqRecord(
            Seq("ACGTTGCA" * 20),
            f"s{i}",
            f"s{i}",
            "a gene",
            annotations={"molecule_type": "DNA"},
            letter_annotations={"phred_quality": [31, 10] * 80},
        )
        for i in range(3)
    ]
    SeqIO.write(records, path, form)
    return path


@pytest.mark.parametrize("form", ["fasta", "fasta-2line", "fastq"])
def test_what_biopython_writes_is_read(tmp_path, form):
    quality = "@+" * 80 if form == "fastq" else None
    rows = dryas.read_fasta(by_biopython(tmp_path / "genes", form), quality=True).collect()
    assert rows == [(f"s{i}", "a gene", "ACGTTGCA" * 20, quality) for i in range(3)]


@pytest.mark.parametrize(
    ("form", "name"),
    {
        "genbank": "GenBank",
        "embl": "EMBL",
        "imgt": "EMBL",
        "clustal": "Clustal",
        "stockholm": "Stockholm",
        "nexus": "NEXUS",
        "phylip": "an alignment in PHYLIP",
        "pir": "PIR",
        "maf": "MAF",
        "seqxml": "XML",
        "tab": "not FASTA",
        "phd": "not FASTA",
        "qual": "not a letter",
    }.items(),
)
def test_what_else_biopython_writes_is_refused(tmp_path, form, name):
    path = by_biopython(tmp_path / "genes.fa", form)
    for read in dryas.read_fasta, dryas.apps.align:
        with pytest.raises(dryas.InputError, match=f" is {name}"):
            list(read(path))


def test_sam_is_not_taken_for_fastq(write):
    with pytest.raises(dryas.InputError, match="is SAM"):
        dryas.read_fasta(write("@HD\tVN:1.6\nr\t4\t*\t0\t0\t*\t*\t0\t0\tACGT\tIIII\n")).count()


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
