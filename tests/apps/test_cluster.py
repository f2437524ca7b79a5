import gzip
import random
import re
import subprocess
from collections import Counter
from functools import partial

import numpy as np
import pandas as pd
import pytest

import dryas
from dryas.apps import align, cluster
from dryas.apps.centroids import greedy
from tests.alignments import drawn, family, turned, with_errors
from tests.needs import need
from tests.programs import BIN, ROOT, dryas_command, output_of

pytestmark = pytest.mark.filterwarnings("ignore:some distances rest on a short overlap")


def one_by_one(sequences, identity, min_coverage, strand, order):
    """The definition, on every pair's alignment: each one's centroid, distance and strand."""
    reads = Counter(sequences)
    keys = {
        "length": lambda each: (-len(each), -reads[each]),
        "abundance": lambda each: (-reads[each], -len(each)),
        "input": lambda each: 0,
    }
    turns = sorted(reads, key=keys[order])
    pairs = align(turns, against=turns, min_coverage=min_coverage, strand=strand).values
    close = {(a, b): own for a, b, *own in pairs.tolist() if own[0] <= np.float32(1 - identity)}
    centroids, placed = [], {}
    for a, sequence in enumerate(turns):
        if near := [b for b in centroids if (a, b) in close]:
            b = min(near, key=lambda b: close[a, b][0])
            placed[sequence] = (centroids.index(b), turns[b], *close[a, b], "+")[:4]
        else:
            placed[sequence] = len(centroids), sequence, 0, "+"
            centroids.append(a)
    return [placed[each] for each in sequences]


def assert_as_defined(sequences, **options):
    result = cluster(sequences, **options)
    centroids = [sequences[each] for each in result.centroids[result.clusters]]
    got = zip(result.clusters, centroids, result.distances, result.strands, strict=True)
    assert list(got) == one_by_one(sequences, **options)
    assert result.sizes.tolist() == np.bincount(result.clusters).tolist()
    return result


@pytest.fixture
def small_rounds(monkeypatch):
    monkeypatch.setattr(greedy, "_SMALLEST_ROUND", 25)
    monkeypatch.setattr(greedy, "_FEW", 8)


@pytest.mark.parametrize("seed", range(24))
def test_clusters_are_those_of_the_sequential_definition(seed, small_rounds):
    choose = random.Random(seed)
    identity, letters = (
        choose.choice([0.97, 0.97, 0.99, 1, 0.8]),
        choose.choice(["ACGT", "ACGTACGTNR"]),
    )
    sequences = [s for n in (20, 100, 200) for s in family(choose, 25, n, 1 - identity, letters)]
    sequences = [choose.choice([str, str, turned])(each) for each in sequences]
    sequences += choose.choices(sequences, k=20)
    choose.shuffle(sequences)
    assert_as_defined(
        sequences,
        identity=identity,
        min_coverage=choose.choice([0.5, 0.9]),
        strand=choose.choice(["forward", "both"]),
        order=["length", "abundance", "input"][seed % 3],
    )


def test_a_chain_of_neighbours_takes_few_searches(monkeypatch):
    gene, searches = drawn(random.Random(0), 1500), []
    own = greedy.Greedy._search
    monkeypatch.setattr(
        greedy.Greedy, "_search", lambda *a, **k: searches.append(0) or own(*a, **k)
    )
    tiles = [gene[start : start + 100] for start in range(0, 1400, 4)]
    options = {"identity": 0.97, "min_coverage": 0.9, "strand": "forward", "order": "input"}
    assert len(assert_as_defined(tiles, **options).sizes) == 117
    assert len(searches) < 12


def test_reads_of_one_cluster_are_not_all_aligned_with_one_another():
    choose = random.Random(0)
    gene = drawn(choose, 250)
    result = cluster([gene, *(with_errors(choose, gene, 2) for _ in range(400))], order="input")
    assert len(result.sizes) == 1
    assert result.aligned < 3 * result.distinct


def test_real_proteins_and_repeats_are_as_defined(data, small_rounds):
    for name, identity in ("globins630.fa", 0.9), ("AluYa5.fa", 0.98):
        sequences = [row.sequence for row in dryas.read_fasta(data / "sequences" / name).take(150)]
        options = {"min_coverage": 0.9, "strand": "forward", "order": "length"}
        assert 1 < len(assert_as_defined(sequences, identity=identity, **options).sizes) < 150


GENES = [drawn(random.Random(seed), 100, "ACG") for seed in range(2)]
VARIANT = GENES[0][:50] + "T" + GENES[0][51:]


@pytest.fixture
def samples(write, tmp_path):
    first = write(f">v;size=2;\n{VARIANT}\n>=g;x=1;size=5;\n{GENES[0]}\n", "gut.1.fa")
    reads = {"r1": turned(VARIANT), "r2": GENES[1].lower(), "r3 one;size=3": GENES[1]}
    text = "".join(f"@{name}\n{each}\n+\n{'I' * 100}\n" for name, each in reads.items())
    (second := tmp_path / "skin.fastq.gz").write_bytes(gzip.compress(text.encode()))
    return [first, second, write("", "blank.fq")]


def test_the_command_writes_members_centroids_and_counts(samples, tmp_path):
    names = {"-o": "members.csv", "--centroids": "otus.fa", "--counts": "counts.tsv"}
    flags = [word for flag, name in names.items() for word in (flag, tmp_path / name)]
    done = dryas_command("cluster", *samples, "--strand", "both", *flags)
    assert [(tmp_path / name).read_text().splitlines() for name in names.values()] == [
        [
            "id,cluster,centroid,distance,strand",
            "v;size=2;,0,'=g;x=1;size=5;,0.01,+",
            "'=g;x=1;size=5;,0,'=g;x=1;size=5;,0,+",
            "r1,0,'=g;x=1;size=5;,0.01,-",
            "r2,1,r2,0,+",
            "r3,1,r2,0,+",
        ],
        [">=g;x=1;size=8", GENES[0], ">r2;size=4", GENES[1]],
        [
            "cluster\tcentroid\tgut.1\tskin\tblank",
            "0\t'=g;x=1;size=8\t7\t1\t0",
            "1\tr2;size=4\t0\t4\t0",
        ],
    ]
    assert "5 nucleotide sequences, standing for 12 reads; 4 distinct" in done.stderr
    printed = dryas_command("cluster", *samples, "--strand", "both").stdout
    assert printed == (tmp_path / "members.csv").read_text()
    assert cluster(tmp_path / "otus.fa").sizes.tolist() == [8, 4]


def test_files_of_one_name_get_columns_of_their_own(tmp_path):
    for day, gene in zip(["mon", "tue"], GENES, strict=True):
        (tmp_path / day).mkdir()
        (tmp_path / day / "reads.fa").write_text(f">{day}\n{gene}\n")
    cluster(str(tmp_path / "*" / "reads.fa"), counts=tmp_path / "counts.csv")
    table = pd.read_csv(tmp_path / "counts.csv", index_col="centroid")
    assert table.loc["tue;size=1"].to_dict() == {"cluster": 1, "mon/reads.fa": 0, "tue/reads.fa": 1}


def test_a_short_centroid_that_gathers_long_reads_gets_a_warning():
    reads = {"a": GENES[0], "b": GENES[1] + GENES[0][:20], "dimer;size=9": GENES[0][:20]}
    with pytest.warns(dryas.DryasWarning, match="dimer;size=9 has only 20 letters"):
        assert cluster(reads, order="abundance").sizes.tolist() == [11]


def test_a_distance_given_for_an_identity_gets_a_warning():
    for run in partial(cluster, identity=0.03), partial(align, max_distance=0.97, min_coverage=0.9):
        with pytest.warns(dryas.DryasWarning, match="one minus the identity"):
            run(GENES)


def test_a_flag_of_vsearch_points_to_the_commands_own_help(samples):
    done = dryas_command("cluster", samples[0], "--id", "0.97")
    assert done.returncode == 2
    assert done.stderr.endswith("--id 0.97; see dryas cluster --help\n")


def test_empty_and_unknown_sequences_stand_alone():
    with pytest.warns(dryas.DryasWarning, match="empty"):
        result = cluster([GENES[0], "", "N" * 50, "N" * 50, "N" * 40, ""])
    assert result.clusters.tolist() == [0, 3, 1, 1, 2, 3]


def test_distinct_families_cluster_as_in_vsearch(write, tmp_path):
    need("vsearch")
    choose = random.Random(0)
    genes = [drawn(choose, 400) for _ in range(12)]
    reads = [with_errors(choose, choose.choice(genes), 2) for _ in range(200)]
    path = write("".join(f">{i}\n{each}\n" for i, each in enumerate(reads)), "in.fa")
    command = ["vsearch", "--cluster_fast", path, "--id", "0.97", "--uc", tmp_path / "uc"]
    subprocess.run(command, check=True, capture_output=True)
    theirs = pd.read_table(tmp_path / "uc", header=None)
    theirs = theirs[theirs[0] != "C"].sort_values(8)[1]
    assert len(set(zip(cluster(path).clusters, theirs, strict=True))) == theirs.nunique() == 12


@pytest.mark.parametrize(
    ("sequences", "options", "message"),
    [
        (["ACGT"], {"identity": 97}, "from 0 to 1, such as 0.97, not 97"),
        (["ACGT"], {"min_coverage": -1}, "from 0 to 1"),
        (["ACGT"], {"order": "size"}, "length, abundance or input"),
        (["MKVLE"], {"strand": "both"}, "protein has only one strand"),
        ({"a;size=0": "ACGT"}, {}, "a;size=0: a size must be a whole number"),
        ({"a;size=1.5;": "ACGT"}, {}, "not '1.5'"),
        (["ACGT"], {"centroids": "otus.csv"}, "end its name in .fa"),
        (["ACGT"], {"output": "a.csv", "counts": "a.csv"}, "a.csv"),
    ],
)
def test_a_bad_request_is_refused(sequences, options, message):
    with pytest.raises(dryas.InputError, match=message):
        cluster(sequences, **options)


def test_the_manuals_three_commands_go_from_fastq_to_counts_and_a_map(data, tmp_path):
    lines = gzip.decompress((data / "sequences" / "sam1F.fastq.gz").read_bytes()).splitlines(True)
    (tmp_path / "reads").mkdir()
    for name, own in ("gut", lines[:2400]), ("skin", lines[2400:]):
        (tmp_path / "reads" / f"{name}.fastq.gz").write_bytes(gzip.compress(b"".join(own)))
    references = (data / "sequences" / "ten_16s.100.fa.gz").read_bytes()
    (tmp_path / "references.fa").write_bytes(gzip.decompress(references))
    (script,) = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/cluster.md").read_text(), re.DOTALL)
    output_of("bash", "-ec", script.replace("dryas ", f"{BIN}/dryas "), cwd=tmp_path)

    counts, names, places = (pd.read_csv(tmp_path / f"{n}.csv") for n in ("counts", "names", "map"))
    assert counts[["gut", "skin"]].sum().tolist() == [600, 900]
    assert counts.centroid.tolist() == names.a.tolist() == places.id.tolist()
    assert names.b.str.contains("Bacteroides").any()
    assert (tmp_path / "map.png").read_bytes().startswith(b"\x89PNG")
