"""mypy refuses steps that do not fit together."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]

PROGRAM = """
from dryas.columns.batches import Batch, column_of
from dryas.operators.aggregate.merge_summaries import MergeSummaries
from dryas.operators.aggregate.whole_groups import MergeGroups, SplitGroups
from dryas.operators.function import RecordFunction, WithKeys
from dryas.operators.join import BuildIndex
from dryas.operators.shuffle.partitioners import Route, SplitKeyed
from dryas.operators.sinks import Materialize
from dryas.operators.sort import CutAtBorders, CutUnsorted, Sort
from dryas.plan.physical.chain import Chain

def lay_out(
    records: Chain[Batch], key: RecordFunction, sort: Sort, cut: CutAtBorders, bare: CutUnsorted
) -> None:
    keyed, shares = records.then(WithKeys(key)), records.exchanged(SplitGroups(key, 2), 2)
    keyed.then(cut).exchanged(Route(), 2).then(sort).end(Materialize())
    keyed.exchanged(SplitKeyed(2), 2).gathered(BuildIndex())
    shares.noted("moved").then(MergeGroups())
    records.then(SplitGroups(key, 1)).regrouped([[0]]).then(MergeGroups())

    records.then(sort)  # refused
    records.then(MergeGroups())  # refused
    records.exchanged(SplitKeyed(2), 2)  # refused
    records.exchanged(Route(), 2)  # refused
    records.exchanged(Materialize(), 2)  # refused
    records.gathered(BuildIndex())  # refused
    keyed.then(cut).end(Materialize())  # refused
    records.stored().regrouped([[0]]).then(sort)  # refused
    records = shares  # refused
    keyed.then(bare).exchanged(Route(), 2).then(sort)  # refused
    shares.then(WithKeys(key))  # refused
    shares.then(MergeSummaries([]))  # refused
    column_of(iter([1]))  # refused
"""


def test_mypy_refuses_just_the_steps_that_are_given_the_wrong_thing(tmp_path):
    pytest.importorskip("mypy")
    (program := tmp_path / "joined.py").write_text(PROGRAM)
    command = [sys.executable, "-m", "mypy", str(program)]
    environment = os.environ | {"MYPYPATH": str(ROOT / "src")}
    run = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    refused = set(map(int, re.findall(r"joined.py:(\d+): error", run.stdout)))
    marked = {n for n, line in enumerate(PROGRAM.split("\n"), 1) if line.endswith("# refused")}
    assert refused == marked, run.stdout + run.stderr
