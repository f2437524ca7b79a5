import random
import shutil
import signal
import subprocess

import numpy as np
import pytest

import dryas
from dryas.apps import align, cluster
from tests.alignments import drawn, relatives
from tests.programs import BIN, ROOT, dryas_command, eventually
from tests.stored import journals

# The input of tests/stored/align-1, which holds two of its three blocks.
STORED = ["ACGT", "ACGGT", "ACGTT" * 20, "ACGAT" * 21]


@pytest.fixture
def journal(tmp_path):
    shutil.copytree(ROOT / "tests" / "stored" / "align-1", tmp_path, dirs_exist_ok=True)
    (path,) = tmp_path.iterdir()
    return path


def test_a_version_1_journal_is_continued(journal):
    result = align(STORED, output=journal.with_name("d.npy"))
    assert (result.resumed_blocks, result.blocks) == (2, 3)
    np.testing.assert_array_equal(result.values, align(STORED).values)
    assert not journal.exists()


@pytest.mark.parametrize(
    ("damage", "kept"),
    [(lambda data: data[:-1], 1), (lambda data: data[:-1] + b"?", 1), (lambda data: data[:9], 0)],
)
def test_only_whole_blocks_are_kept(journal, damage, kept):
    journal.write_bytes(damage(journal.read_bytes()))
    result = align(STORED, output=journal.with_name("d.npy"))
    assert result.resumed_blocks == kept
    np.testing.assert_array_equal(result.values, align(STORED).values)


@pytest.mark.parametrize(
    "change",
    [
        {"sequences": ["ACGA", *STORED[1:]]},
        {"measure": "coverage-identity"},
        {"gap_extend": 3},
        {"match": 5, "mismatch": -3},
        {"against": STORED},
        {"max_distance": 1, "measure": "identity"},
    ],
)
def test_other_input_or_settings_reuse_nothing(journal, change):
    assert (
        align(**{"sequences": STORED, **change}, output=journal.parent / "d.npy").resumed_blocks
        == 0
    )
    assert not journal.exists()


def test_a_newer_journal_is_refused_and_kept(journal):
    journal.write_bytes(journal.read_bytes().replace(b'align": 1', b'align": 2'))
    with pytest.raises(dryas.InputError, match="newer dryas"):
        align(STORED, output=journal.with_name("d.npy"))
    assert journal.exists()


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_a_stopped_command_continues(write, tmp_path, stop, status):
    sequences = relatives(random.Random(0), 800, 600)
    path = write("".join(f">s{i}\n{each}\n" for i, each in enumerate(sequences)), "in.fa")
    output = write("earlier", "d.npy")
    with subprocess.Popen([BIN / "dryas", "align", path, "-o", output, "--workers", "1"]) as run:
        eventually(lambda: any(each.stat().st_size > 50_000 for each in tmp_path.glob("*.partial")))
        run.send_signal(stop)
    assert (run.returncode, output.read_text()) == (status, "earlier")

    assert "continued after" in dryas_command("align", path, "-o", output).stderr
    np.testing.assert_array_equal(np.load(output), align(sequences).values)
    assert sorted(each.name for each in tmp_path.iterdir()) == ["d.ids.txt", "d.npy", "in.fa"]


def test_a_version_1_journal_of_a_list_is_continued(tmp_path):
    shutil.copytree(ROOT / "tests" / "stored" / "search-1", tmp_path, dirs_exist_ok=True)
    result, fresh = journals.search(tmp_path), journals.search(tmp_path)
    assert (result.resumed_blocks, result.blocks, fresh.resumed_blocks) == (2, 4, 0)
    assert (result.values.tobytes(), result.cigars) == (fresh.values.tobytes(), fresh.cigars)


def test_a_version_1_journal_of_clusters_is_continued(tmp_path):
    shutil.copytree(ROOT / "tests" / "stored" / "cluster-1", tmp_path, dirs_exist_ok=True)
    result = journals.cluster(tmp_path)
    continued = (tmp_path / "members.csv").read_text()
    assert (result.resumed, journals.cluster(tmp_path).resumed) == (6, 0)
    assert continued == (tmp_path / "members.csv").read_text()


@pytest.mark.parametrize(
    "change", [{"identity": 0.96}, {"min_coverage": 0.8}, {"order": "input"}, {"strand": "forward"}]
)
def test_clusters_with_other_settings_reuse_nothing(tmp_path, change):
    shutil.copytree(ROOT / "tests" / "stored" / "cluster-1", tmp_path, dirs_exist_ok=True)
    options = {"strand": "both", **change}
    assert cluster(journals.READS, output=tmp_path / "members.csv", **options).resumed == 0


@pytest.mark.parametrize(
    "words", ["cluster", "align --max-distance 0.03 --min-coverage 0.9 --top 1 --details"]
)
def test_a_killed_search_continues(write, tmp_path, words):
    choose = random.Random(0)
    genes = [drawn(choose, 500) for _ in range(2000)]
    reads = (choose.choice(genes) + drawn(choose, 8) for _ in range(20_000))
    path = write("".join(f">s{i}\n{each}\n" for i, each in enumerate(reads)), "in.fa")
    command = [*words.split(), path, "-o", output := tmp_path / "out.csv"]
    with subprocess.Popen([BIN / "dryas", *command, "--workers", "1"]) as run:
        eventually(lambda: any(each.stat().st_size > 5000 for each in tmp_path.glob("*.partial")))
        run.kill()
    assert "continued after" in dryas_command(*command).stderr
    assert output.read_text() == dryas_command(*command[:-2]).stdout
