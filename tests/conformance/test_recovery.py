import os
import time
from pathlib import Path

import pytest

import dryas
from dryas.runtime import stragglers


def test_a_dataset_and_its_warnings_pass_through_the_workers(tmp_path):
    store = dryas.Store([tmp_path / "a", tmp_path / "b"])
    pairs = dryas.range(900, partitions=3).map(lambda x: (x % 10, x))
    (placed := pairs.hash_partition(lambda p: p[0], 4)).write_dataset(store, "pairs")
    for path in (tmp_path / "a").rglob("*.parquet"):
        path.write_bytes(b"")
    with pytest.warns(dryas.DryasWarning, match="damaged copy"):
        assert dryas.read_dataset(store, "pairs").collect() == placed.collect()


def test_a_loop_continues_from_another_engine_to_the_same_bits(tmp_path):
    links = dryas.range(300, partitions=3).map(lambda n: (n % 40, n * n % 37))

    def step(ranks):
        flows = links.join(ranks, lambda pair: pair[0], how="outer").filter(all)
        groups = flows.map(lambda p: (p[0][1], p[1][1] / 7)).group_by(lambda flow: flow[0])
        return groups.map(lambda g: (g.key, g.sum(lambda flow: flow[1])))

    start = dryas.range(40, partitions=2).map(lambda node: (node, 1.0))
    with dryas.engine("serial"):
        dryas.iterate(step, start, max_rounds=1, checkpoint=tmp_path)
        expected = dryas.iterate(step, start, max_rounds=3).state.collect()
    for resumed_at in 1, 3:
        loop = dryas.iterate(step, start, max_rounds=3, checkpoint=tmp_path)
        assert (loop.resumed_at, loop.state.collect()) == (resumed_at, expected)


def test_a_sweep_does_only_what_is_missing(tmp_path, tally):
    def sweep():
        return dryas.range(5).map(tally).cache(checkpoint=tmp_path).collect()

    sweep()
    once = len(tally)
    assert (sweep(), len(tally)) == ([0, 1, 2, 3, 4], once)
    (tmp_path / "part-00001").unlink()
    (tmp_path / "part-00002").write_bytes(b"")
    with pytest.warns(dryas.DryasWarning, match="damaged"):
        assert (sweep(), len(tally)) == ([0, 1, 2, 3, 4], once + 2)


def test_a_users_exception_is_not_retried(tally):
    with pytest.raises(ZeroDivisionError):
        dryas.range(2).filter(bool).map(lambda x: tally(x) / 0).collect()
    assert len(tally) == 1


@pytest.mark.parametrize("has_effects", [False, True])
def test_a_straggler_gets_a_duplicate_unless_it_has_effects(
    engine, tmp_path, monkeypatch, has_effects
):
    if not engine.capabilities.duplicates_stragglers:
        pytest.skip("this engine waits for a straggler")
    monkeypatch.setattr(stragglers, "LEAST_SECONDS", 0.3)
    driver = os.getpid()

    def slow_at_first(numbers):
        for number in numbers:
            time.sleep(1 if os.getpid() == driver else 0)  # so that the pool takes over
            if number == 7:
                is_first = not os.listdir(tmp_path)
                Path(tmp_path, str(time.time_ns())).touch()
                deadline = time.monotonic() + (3 if has_effects else 60)
                while is_first and time.monotonic() < deadline and not (tmp_path / "end").exists():
                    time.sleep(0.05)
                yield "first" if is_first else "duplicate"

    winners = dryas.range(8).map_partitions(slow_at_first, has_effects=has_effects).collect()
    assert (winners, len(os.listdir(tmp_path))) == (
        (["first"], 1) if has_effects else (["duplicate"], 2)
    )
    (tmp_path / "end").touch()
