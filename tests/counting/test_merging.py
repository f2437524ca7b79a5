import math
import operator
from functools import reduce

import numpy as np
import pytest

import dryas
from dryas.plan.merging import FAN_IN, with_levels
from dryas.runtime.job import Stage

COUNT = FAN_IN**2 + 70  # two levels
VALUES = (np.random.default_rng(0).standard_normal(COUNT) * 1e6).tolist()
MISSING = object()

FOLDS = {
    "sum": (lambda q: q.sum(), math.fsum(VALUES)),
    "max": (lambda q: q.max(key=round), max(VALUES, key=round)),
    "reduce": (lambda q: q.map(lambda x: [x]).reduce(operator.iadd), VALUES),
    "top": (lambda q: q.sort_by(abs).take(3), sorted(VALUES, key=abs)[:3]),
    "histogram": (lambda q: q.histogram(4)[0].tolist(), np.histogram(VALUES, 4)[0].tolist()),
    "of few": (lambda q: q.filter(VALUES[-1].__eq__).reduce(max), VALUES[-1]),
}


@pytest.mark.parametrize("where", ["serial", "cluster"])
@pytest.mark.parametrize("name", FOLDS)
def test_each_fold_over_a_great_many_partitions(name, where):
    fold, expected = FOLDS[name]
    with dryas.engine(where):
        assert fold(dryas.from_iterable(VALUES, partitions=COUNT)) == expected


def test_the_driver_and_the_tasks_round_alike():
    totals = set()
    for where in "serial", "cluster", "ranks":
        with dryas.engine(where):
            totals.add(dryas.from_iterable(VALUES, partitions=COUNT).reduce(operator.add))
    assert len(totals) == 1


@pytest.mark.parametrize("is_writable", [True, False])
def test_a_merge_may_change_its_states_though_its_task_runs_twice(is_writable):
    def merge(states):
        return reduce(operator.iadd, (each for each in states if each is not MISSING))

    states = [MISSING, np.ones(50_000), np.ones(50_000)]
    states[1].flags.writeable = is_writable
    merge_group = with_levels(Stage("states", 300, None, ()), merge).function
    assert [set(merge_group(0, [states]).value) for _ in range(2)] == [{2}, {2}]
