import time
from dataclasses import replace

import numpy as np
import pytest

import dryas
from dryas import dvm
from dryas.runtime.events import TaskFinished
from dryas.sessions.choice import current_session
from examples import dvm_kmeans, dvm_knapsack


def test_a_snapshot_shows_nothing_of_runners_beside_it():
    space = dvm.Space()
    cells, seen = space.array("cells", np.zeros(4)), space.array("seen", np.zeros((4, 4)))

    def write_then_look(runner, at):
        runner[cells[at]] = at + 1
        time.sleep(0.1)
        runner[seen[at]] = runner[cells]

    for at in range(4):
        space.spawn(write_then_look, at, reads=cells, writes=[cells[at], seen[at]])
    assert space.run().commits == 4
    assert (space[cells].tolist(), space[seen].tolist()) == (
        [1, 2, 3, 4],
        np.diag([1, 2, 3, 4]).tolist(),
    )


def test_a_commit_is_whole_or_nothing():
    space = dvm.Space()
    accounts = space.array("accounts", [10] * 6)

    def transfer(runner, payer, payee):
        runner[accounts[payer]] -= 1
        runner[accounts[payee]] += 1
        runner.spawn(lambda child: None)
        if payer == 4:
            runner.abort()

    for pair in (0, 1), (2, 1), (2, 3), (4, 5):
        space.spawn(transfer, *pair, writes=[accounts[each] for each in pair])
    with pytest.warns(dryas.DryasWarning, match=r"aborted 1 .* on accounts\[1:3\]"):
        outcome = space.run()
    assert (space[accounts].tolist(), outcome.commits) == ([9, 11, 9, 11, 10, 10], 4)
    assert [(a.arguments, a.cause) for a in outcome.aborts] == [
        ((2, 1), "conflict"),
        ((4, 5), "asked"),
    ]


def test_retries_lose_no_update():
    space = dvm.Space()
    counter = space.array("counter", [0])
    for _ in range(4):
        space.spawn(lambda runner: runner[counter].__iadd__(1), writes=counter, retries=3)
    outcome = space.run()
    assert (space[counter[0]], outcome.retries, outcome.aborts) == (4, 3 + 2 + 1, [])


def test_a_retry_finds_its_arguments_unchanged():
    space = dvm.Space()
    cell = space.array("cell", [0])
    for _ in range(2):
        space.spawn(
            lambda runner, stack: runner[cell].fill(stack.pop()), [1, 2], writes=cell, retries=1
        )
    assert (space.run().retries, space[cell[0]]) == (1, 2)


def test_a_watcher_fires_on_commits_to_its_rows_until_it_unwatches():
    space = dvm.Space()
    cells, calls = space.array("cells", np.zeros(4)), space.array("calls", [0])

    def count(runner):
        runner[calls] += 1
        if runner[calls[0]] == 2:
            runner.unwatch()

    def calls_after(function, *rows):
        for row in rows:
            space.spawn(function, writes=cells[row])
        space.run()
        return space[calls[0]]

    space.watch(cells[:2], count, writes=calls)
    assert [calls_after(id, 2, 3), calls_after(dvm.Runner.abort, 0)] == [0, 0]
    assert [calls_after(id, 0, 1), calls_after(id, 1), calls_after(id, 0)] == [1, 2, 2]


def test_an_exception_commits_nothing_of_its_runner():
    space = dvm.Space()
    cells = space.array("cells", [0, 0])

    def invert(runner, at):
        runner[cells[at]] = 7
        return 1 / (1 - at)

    for at in 0, 1:
        space.spawn(invert, at, writes=cells[at])
    with pytest.raises(ZeroDivisionError):
        space.run()
    assert space[cells].tolist() == [7, 0]
    space.spawn(lambda runner: runner[cells], reads=cells[0])
    with pytest.raises(dryas.InputError, match=r"did not declare cells\[0:2\]"):
        space.run()


def test_only_changed_rows_are_sent_again(monkeypatch):
    events, space = [], dvm.Space()
    session = current_session()
    monkeypatch.setattr(session, "settings", replace(session.settings, emit=events.append))
    big, total = space.array("big", np.ones(100_000)), space.array("total", [0.0])

    def add_up(runner):
        runner[total[0]] = runner[big].sum()

    totals = []
    for changed in big[:0], big[30_000:40_000], big[5]:
        space.spawn(lambda runner, rows: runner.__setitem__(rows, 2), changed, writes=changed)
        space.run()
        space.spawn(add_up, reads=big, writes=total)
        space.run()
        totals.append(space[total[0]])
    assert totals == [100_000, 110_000, 110_001]
    assert sum(e.nbytes for e in events if isinstance(e, TaskFinished)) == 8 * 110_000


def test_the_papers_kmeans_equals_dryass():
    points = np.random.default_rng(0).normal(size=(9000, 3))
    expected = dryas.apps.kmeans(points, 5, init="first", max_iter=3, tol=0).centers
    np.testing.assert_allclose(dvm_kmeans.kmeans(points, 5, 3, parts=3), expected, rtol=1e-12)


def test_branch_and_bound_equals_dynamic_programming():
    weights = np.random.default_rng(1).integers(100, 1000, 16).tolist()
    best = np.zeros(4001, int)
    for weight in weights:
        best[weight:] = np.maximum(best[weight:], best[:-weight] + weight + 100)
    assert dvm_knapsack.knapsack(weights, [each + 100 for each in weights], 4000) == best[-1]
