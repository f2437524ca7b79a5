"""Which items share a colour is read back from the figure."""

import warnings

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import dryas
from tests.programs import dryas_command

pytestmark = pytest.mark.filterwarnings("error::dryas.DryasWarning")

POINTS = "name,x,y,kind\na,0,0,7\nb,5,0,10\nc,0,7,7\nd,9,9,2\n"
GROUPS = {"ac", "b", "d"}


@pytest.fixture
def draw(monkeypatch, tmp_path):
    figures, save = [], Figure.savefig
    monkeypatch.setattr(Figure, "savefig", lambda *a: figures.append(a[0]) or save(*a))

    def drawn(items, color, **options):
        result = dryas.apps.embed(items, color=color, plot=tmp_path / "map.svg", **options)
        dots, groups = figures[-1].axes[0].collections[0], {}
        colours = dict(
            zip(map(tuple, dots.get_offsets()), map(tuple, dots.get_facecolors()), strict=True)
        )
        for name, place in zip(result.ids, result.coordinates, strict=True):
            groups.setdefault(colours[tuple(place)], []).append(name)
        return result, set(map("".join, groups.values())), figures[-1]

    return drawn


def legend_of(figure):
    return [text.get_text() for text in figure.legends[0].get_texts()]


def test_a_column_of_labels_gives_the_colours_and_is_no_coordinate(write, draw):
    for source in write(POINTS), pd.read_csv(write(POINTS)):
        result, groups, figure = draw(source, "Kind")
        assert (groups, legend_of(figure)) == (GROUPS, ["2 (1)", "7 (2)", "10 (1)"])
        plain = dryas.apps.embed(source, columns="x,y")
        np.testing.assert_array_equal(result.coordinates, plain.coordinates)


def test_a_column_may_have_the_name_of_a_rows_method(write, draw):
    assert draw(write(POINTS.replace("kind", "keys")), "keys")[1] == GROUPS


def test_a_measurement_gets_a_colour_bar_and_stays_a_coordinate(draw):
    frame = pd.DataFrame(np.random.default_rng(0).random((30, 3)), columns=list("xyz"))
    result, _, figure = draw(frame, "z")
    np.testing.assert_array_equal(result.coordinates, dryas.apps.embed(frame).coordinates)
    assert figure.axes[1].get_ylabel() == "z"
    assert sorted(figure.axes[0].collections[0].get_array()) == sorted(frame.z)


@pytest.mark.parametrize(
    "text",
    [
        "0\n1\n0\n2\n",
        "species\r\nIris setosa\r\nIris $x$\r\nIris setosa\r\nRosa\r\n",
        "id,cluster,centroid\nd,2,d\nc,0,a\nb,1,b\na,0,a\nextra,5,extra\n",
        "Sites\n\nsite;sample\nwest;d\nnorth;c\nsouth;b\nnorth;a\n",
        "d west\nc north\nb south\na north\n",
    ],
)
def test_a_file_of_labels(write, draw, text):
    assert draw(write(POINTS), write(text, "labels.txt"))[1] == GROUPS


def test_labels_from_kmeans_and_from_memory(write, draw, tmp_path):
    outputs = {"labels": tmp_path / "l.npy", "table": tmp_path / "t.parquet"}
    dryas.apps.kmeans(write(POINTS), 3, columns="kind", **outputs)
    of_table = draw(outputs["table"], "cluster")[0]
    assert of_table.stress == dryas.apps.embed(write(POINTS)).stress
    by_id = {"d": 1, "c": "x", "b": 2, "a": "x"}
    for color in (
        *outputs.values(),
        f"{outputs['table']}:kind",
        list("uvuw"),
        by_id,
        pd.Series(by_id),
    ):
        assert draw(write(POINTS), color)[1] == GROUPS


@pytest.mark.parametrize(
    ("text", "column"),
    [
        ("id,site\n4,w\n3,n\n2,s\n1,n\n", ""),
        ("site,size\nn,4\ns,3\nn,2\nw,1\n", ":site"),
        ("cluster,distance\n1,0.5\n2,3\n1,4\n0,2\n", ""),
    ],
)
def test_ids_that_are_numbers_are_not_found_in_other_columns(write, draw, text, column):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*taken in order")
        points = write("id,x,y\n1,0,0\n2,5,0\n3,0,7\n4,9,9\n")
        assert draw(points, f"{write(text, 'labels.csv')}{column}")[1] == {"13", "2", "4"}


def test_rows_that_cannot_be_matched_by_id_are_said_to_be_in_order(write, draw):
    labels = write("id,label\n4,a\n3,b\n2,a\n1,c\n", "labels.csv")
    with pytest.warns(dryas.DryasWarning, match="taken in order"):
        assert draw([[0, 0], [5, 0], [0, 7], [9, 9]], labels)[1] == {"02", "1", "3"}


def test_items_without_a_label_are_counted(write, draw):
    with pytest.warns(dryas.DryasWarning, match="2 of the items have no label.*b, d"):
        _, groups, figure = draw(write(POINTS), write("id,site\na,x\nc,x\n", "labels.csv"))
    assert (groups, legend_of(figure)) == ({"ac", "bd"}, ["x (2)", "no label (2)"])


def test_the_smallest_of_many_groups_are_grey(draw):
    labels = [*range(50), *range(10, 50)]
    _, groups, figure = draw(np.random.default_rng(0).random((90, 2)), labels)
    assert "0123456789" in groups
    assert legend_of(figure) == [f"{label} (2)" for label in range(10, 50)]


def test_sequences_are_coloured_by_their_clusters(write, tmp_path):
    write(">a\nACGTACGTAC\n>b\nGGGGCCCCGG\n>c\nACGTACGTAC\n>d\nAATTAATTTA\n", "s.fa")
    dryas.apps.cluster(tmp_path / "s.fa", output=tmp_path / "m.csv", strand="forward")
    done = dryas_command(
        *"embed s.fa --color m.csv --plot p.svg --strand forward".split(), cwd=tmp_path
    )
    assert done.returncode == 0
    assert " (2) -->" in (tmp_path / "p.svg").read_text()


@pytest.mark.parametrize(
    ("color", "message"),
    [
        ("size", "no file 'size', and the input has no column"),
        (3, "not 3"),
        (b"id,site\nA,x\nB,x\nC,y\nD,y\n", "others such as 'A'"),
        (b"cluster\n1\n2\n1\n", "3 labels for 4 items"),
        (b"1\n2\n", "2 labels for 4 items"),
        (b"1\n2\n3\n4\n5\n", "5 labels for 4 items"),
        (b"id,site,year\na,x,1\n", r"choose one as .*labels.csv:COLUMN"),
        (b"id,site\na,x\na,y\n", "'a' has two labels"),
    ],
)
def test_labels_that_do_not_fit_are_refused(write, draw, color, message):
    with pytest.raises(dryas.InputError, match=message):
        draw(write(POINTS), write(color, "labels.csv") if isinstance(color, bytes) else color)


def test_a_colour_needs_a_plot(write):
    with pytest.raises(dryas.InputError, match="add --plot"):
        dryas.apps.embed(write(POINTS), color="kind")
