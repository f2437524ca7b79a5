"""The applications read files by themselves, and notice a change as a query does."""

import numpy as np
import pytest

import dryas
from dryas.apps import align, each, embed, kmeans, matmul, pagerank
from dryas.apps import point_files as points
from dryas.apps.embedding import mds
from dryas.apps.matrices import operands
from dryas.apps.ranking import inputs as graphs
from dryas.formats import fasta


def then(monkeypatch, module, name, change):
    """Makes the change once that function has returned."""
    original = getattr(module, name)

    def changing(*arguments, **options):
        result = original(*arguments, **options)
        change()
        return result

    monkeypatch.setattr(module, name, changing)


@pytest.mark.parametrize(
    ("run", "planner", "text"),
    [
        (lambda path: kmeans(path, 1), (points, "plan"), "1,2\n3,4\n"),
        (pagerank, (graphs, "sniff_graph"), "1 2\n2 3\n"),
        (align, (fasta, "between_records"), ">a\nACGT\n"),
    ],
)
def test_text_that_changes_once_it_is_planned_is_an_error(write, monkeypatch, run, planner, text):
    path = write(text, "input.txt")
    then(monkeypatch, *planner, lambda: path.write_text(2 * text))
    with dryas.engine("serial"), pytest.raises(dryas.InputError, match=r"input\.txt changed"):
        run(path)


@pytest.mark.parametrize(
    ("run", "step"),
    [
        (lambda path: matmul(path, np.eye(4)), (operands, "cut")),
        (lambda path: embed(path, kind="distances"), (mds, "scale")),
    ],
)
def test_a_matrix_that_changes_is_an_error(tmp_path, monkeypatch, run, step):
    np.save(path := tmp_path / "matrix.npy", 1 - np.eye(4))
    then(monkeypatch, *step, lambda: np.save(path, 1 - np.eye(5)))
    with dryas.engine("serial"), pytest.raises(dryas.InputError, match=r"matrix\.npy changed"):
        run(path)


@pytest.mark.parametrize(("word", "file"), [("db", "db/inner/table"), ("db/nr", "db/nr.phr")])
def test_each_follows_a_folder_and_a_prefix(write, tmp_path, word, file):
    path, reference = write("", "a"), write("old", file)
    command = ["sh", "-c", f"cat {reference}", "{}", tmp_path / word]
    assert each(command, path, output=tmp_path / "out").done == ["a"]
    assert each(command, path, output=tmp_path / "out").done == []
    reference.write_text("newer")
    assert each(command, path, output=tmp_path / "out").done == ["a"]
    assert (tmp_path / "out/a/stdout").read_text() == "newer"


def test_each_does_not_follow_a_folder_that_the_program_writes(write, tmp_path):
    paths, results = [write("", "a"), write("", "b")], write("", "results/notes").parent
    assert each(["cp", "{}", results], paths, output=tmp_path / "out").done == ["a", "b"]
    assert each(["cp", "{}", results], paths, output=tmp_path / "out").done == []
