"""A name cannot break out of its cell in a command's table, and so become a formula."""

import csv
import io

import numpy as np
import pytest

from dryas.apps import align
from dryas.apps.clustering.outputs import print_centers
from dryas.apps.embedding.outputs import print_table
from tests.programs import dryas_command

NAMES = ["=1+1", "a\r=1+1", "b\n=1+1", "c\t=1+1", "d,=1+1", "e\u2028=1+1", '"f']
CELLS = ["'=1+1", *NAMES[1:]]


def rows_of(text, delimiter):
    return list(csv.reader(io.StringIO(text, newline=""), delimiter=delimiter))


@pytest.mark.parametrize("delimiter", ",\t")
def test_centers_and_maps(delimiter):
    print_centers(np.zeros((1, len(NAMES))), NAMES, centers := io.StringIO(), delimiter)
    assert rows_of(centers.getvalue(), delimiter)[0] == CELLS
    print_table(NAMES, np.zeros((len(NAMES), 2)), table := io.StringIO(), delimiter)
    assert [row[0] for row in rows_of(table.getvalue(), delimiter)] == ["id", *CELLS]


@pytest.mark.parametrize(("name", "delimiter"), [("d.csv", ","), ("d.tsv", "\t")])
def test_distances(tmp_path, name, delimiter):
    result = align(dict.fromkeys(NAMES, "ACGT"), output=tmp_path / name)
    header, *rows = rows_of((tmp_path / name).read_bytes().decode(), delimiter)
    assert header[1:] == [row[0] for row in rows] == ["'=1+1", *result.ids[1:]]


def test_printed_ranks(write):
    graph = write('source,target\n=1+1,"d,=1+1"\n')
    rows = rows_of(dryas_command("pagerank", graph).stdout, ",")
    assert [row[0] for row in rows] == ["node", "d,=1+1", "'=1+1"]
