"""Best references and clusters at 97%, as whole commands, against vsearch; and 200,000 reads."""

import csv
import shutil
import subprocess
import sys
import tempfile
import time
import warnings
from collections import Counter
from contextlib import chdir, suppress
from functools import partial
from pathlib import Path

import numpy as np
import psutil

import dryas
from benchmarks.timing import print_header, print_lead, print_row, race
from benchmarks.workloads import DATA
from dryas.system.cores import allotted_cores

READS, REFERENCES = (DATA / "sequences" / each for each in ("sam1F.fastq.gz", "ten_16s.100.fa.gz"))
DRYAS = Path(sys.executable), "-m", "dryas"
VSEARCH = "vsearch", "--threads", str(allotted_cores())
LEAST_IDENTITY = 0.97
SIMULATED = 200_000
KINDS = (
    "the same",
    "another that is as near",
    "vsearch passed over one that is nearer by its own measure",
    "a local and a global alignment rank them differently",
    "one tool's choice was no centroid yet in the other",
)


def run(*words):
    """Text is split at spaces, and a path is not."""
    command = [part for word in words for part in (word.split() if type(word) is str else [word])]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def write_fasta(path, records):
    with open(path, "w") as file:
        file.writelines(f">{name}\n{sequence}\n" for name, sequence in records)


def best_references():
    limits = "--max-distance 0.03 --min-coverage 0.9 --strand both --top 1"
    run(*DRYAS, "align", READS, "--against", REFERENCES, limits, "-o ours.b6")
    return first_two_columns("ours.b6")


def their_references():
    flags = "--id 0.97 --strand both --blast6out theirs.b6"
    run(*VSEARCH, "--usearch_global reads.fa --db", REFERENCES, flags)
    return first_two_columns("theirs.b6")


def first_two_columns(path):
    return dict(line.split("\t")[:2] for line in Path(path).read_text().splitlines())


def clusters():
    run(*DRYAS, "cluster", REFERENCES, "-o ours.csv")
    with open("ours.csv") as file:
        rows = list(csv.DictReader(file))
    return {row["id"]: row["centroid"] for row in rows if row["id"] != row["centroid"]}


def their_clusters():
    run(*VSEARCH, "--cluster_fast", REFERENCES, "--id 0.97 --uc theirs.uc")
    rows = (line.split("\t") for line in Path("theirs.uc").read_text().splitlines())
    return {row[8]: row[9] for row in rows if row[0] == "H"}


def their_identity(query, target):
    """As vsearch measures it. To have no hit is to be just short of the threshold."""
    if target is None:
        return np.nextafter(LEAST_IDENTITY, 0)
    write_fasta("pair.fa", enumerate([query, target]))
    fields = "--userfields ids+alnlen --userout -"
    matches, columns = run(*VSEARCH, "--allpairs_global pair.fa --acceptall", fields).split()
    return int(matches) / int(columns)


def differences(sequences, names, ours, theirs, was_on_offer=lambda *_: True):
    """How many of the names have answers that differ in each way."""
    kinds = Counter()
    for name in names:
        own = ours.get(name), theirs.get(name)
        if own[0] == own[1]:
            kinds[0] += 1
        elif not was_on_offer(name, *own):
            kinds[4] += 1
        else:
            mine, other = (their_identity(sequences[name], sequences.get(each)) for each in own)
            kinds[1 if mine == other else 2 if mine > other and own[0] else 3] += 1
    return [f"{kinds[kind]:,}" for kind in range(len(KINDS))]


def check_against_every_pair(found):
    with warnings.catch_warnings(action="ignore"):  # that there is no index
        everything = dryas.apps.align(
            READS, against=REFERENCES, min_coverage=0.9, strand="both", top=1
        )
    close = everything.values[everything.values["distance"] <= np.float32(0.03)]
    ids, references = everything.ids, everything.against_ids
    if found != {ids[a]: references[b] for a, b in close[["a", "b"]].tolist()}:
        raise SystemExit("the index changed the result")


def compare():
    reads, references = (
        {r.id: r.sequence for r in dryas.read_fasta(f)} for f in (READS, REFERENCES)
    )
    write_fasta("reads.fa", reads.items())  # vsearch searches with FASTA only
    print_header("job", "dryas", "vsearch", "lead")
    answers, leads = [], []
    for title, ours, theirs in (
        ("1,500 reads' best of 3,994 references", best_references, their_references),
        ("clusters of those references", clusters, their_clusters),
    ):
        times = race({"dryas": ours, "vsearch": theirs}, partial(roughly_agree, answers))
        lead = times["vsearch"].median / times["dryas"].median
        print_row(title, *times.values(), f"{lead:.1f}×")
        leads.append(lead)
    print_lead("best references and clusters at 97%, whole commands", "vsearch", *leads)
    hits, members = answers
    check_against_every_pair(hits[0])

    # vsearch takes sequences of one length in the order of their names.
    turns = [
        {name: turn for turn, name in enumerate(sorted(names, key=lambda n: -len(references[n])))}
        for names in (references, sorted(references))
    ]

    def was_on_offer(name, *centroids):
        sides = zip(centroids, members[::-1], turns[::-1], strict=True)
        return all(not c or (c not in joined and turn[c] < turn[name]) for c, joined, turn in sides)

    print_header("the two answers", "reads", "references")
    print_row(
        "have a hit, or join a centroid: dryas; vsearch",
        *("; ".join(f"{len(own):,}" for own in both) for both in answers),
    )
    of_reads = differences(reads | references, reads, *hits)
    of_clusters = differences(references, references, *members, was_on_offer)
    for row in zip(KINDS, of_reads, of_clusters, strict=True):
        print_row(*row)


def roughly_agree(answers, ours, theirs):
    answers.append((ours, theirs))
    return len(ours.keys() ^ theirs.keys()) < 0.2 * len(ours)


def simulated(references, span):
    """Of random references, with each base changed at a chance of 1%."""
    random, bases = np.random.default_rng(0), np.frombuffer(b"ACGT", np.uint8)
    for number, source in enumerate(random.integers(len(references), size=SIMULATED)):
        read = np.frombuffer(span(references[source], random).encode(), np.uint8).copy()
        wrong = np.flatnonzero(random.random(len(read)) < 0.01)
        read[wrong] = bases[
            (bases.searchsorted(read[wrong]) + random.integers(1, 4, len(wrong))) % 4
        ]
        yield number, read.tobytes().decode()


def with_peak(command):
    """Its seconds, and the most memory that it and its workers had at once."""
    start, peak = time.perf_counter(), 0
    with psutil.Popen(command, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(each.memory_info().rss for each in family))
            time.sleep(0.05)
    if process.returncode:
        raise SystemExit(f"{command} failed")
    return time.perf_counter() - start, peak


def cluster_many():
    references = [row.sequence for row in dryas.read_fasta(REFERENCES)]
    spans = {
        "250 bases of the V4 region": lambda whole, _: whole[max(whole.find("CCGCGGTAA"), 400) :][
            :250
        ],
        "250 bases from anywhere": lambda whole, random: whole[random.integers(len(whole) - 250) :][
            :250
        ],
        "whole, of about 1,470 bases": lambda whole, _: whole,
    }
    print_header(f"{SIMULATED:,} reads", "clusters", "time", "peak memory")
    for title, span in spans.items():
        write_fasta("many.fa", simulated(references, span))
        seconds, peak = with_peak(
            [*DRYAS, "cluster", "many.fa", "-o", "m.csv", "--centroids", "c.fa"]
        )
        count = Path("c.fa").read_text().count(">")
        print_row(title, f"{count:,}", f"{seconds:.0f} s", f"{peak / 1e6:,.0f} MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        if shutil.which("vsearch"):
            compare()
        else:
            print("vsearch is not installed, so there is no comparison")
        cluster_many()
