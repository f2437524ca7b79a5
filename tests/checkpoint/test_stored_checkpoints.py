import os
import re
import shutil
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pytest

import dryas
from tests.stored import checkpoints as stored
from tests.stored import named_in_text, wide_tables

pytestmark = pytest.mark.filterwarnings("ignore:.*another Python or dryas")


@pytest.fixture(params=[1, 2])
def version(request, tmp_path, monkeypatch):
    if request.param > 1 and sys.version_info[:2] != (3, 11):
        pytest.skip("the stored digests are of Python 3.11's bytecode")
    monkeypatch.chdir(stored.copy_of(request.param, tmp_path))  # which a test may do again
    with monkeypatch.context() as patch, dryas.engine("serial"):
        patch.setenv("TZ", "UTC")
        time.tzset()
        yield request.param
    time.tzset()


def computed():
    """How many records were, since the last call."""
    Path("seen").touch()
    count = os.path.getsize("seen")
    os.remove("seen")
    return count


@pytest.mark.parametrize(
    ("query", "options", "missing"),
    [
        (stored.every_operator, {"checkpoint": "operators"}, 0),
        (stored.every_reader, {"checkpoint": "readers"}, 3),
        (stored.sweep, {"checkpoint": "sweep"}, 1),
        (stored.sweep, {"checkpoint": "keyed", "checkpoint_key": "a key"}, 0),
        (lambda: stored.after_a_loop("ended"), {"checkpoint": "after"}, 0),
    ],
)
def test_a_stored_cache_does_only_what_is_missing(version, query, options, missing):
    results = query().cache(**options).collect()
    assert computed() == missing
    with warnings.catch_warnings():
        warnings.simplefilter("error", dryas.DryasWarning)
        assert (query().cache(**options).collect(), computed()) == (results, 0)
    assert results == query().collect()


def test_a_stored_loop_continues(version):
    plain, keyed = stored.loop(3, "loop"), stored.keyed_loop(3, "keyed-loop")
    assert (plain.resumed_at, plain.state.collect()) == (1, [9, 10, 11])
    assert (keyed.resumed_at, keyed.state.tolist()) == (1, [27, 27])


def test_other_operators_or_input_are_refused(version, monkeypatch):
    with pytest.raises(dryas.InputError, match="has changed"):
        stored.every_operator(skipped=2).cache(checkpoint="operators")
    with pytest.raises(dryas.InputError, match="has changed"):
        dryas.range(4).map(stored.seen).filter(stored.scaled).cache(checkpoint="sweep")
    with pytest.raises(dryas.InputError, match="use another folder"):
        stored.sweep(5).cache(checkpoint="keyed", checkpoint_key="a key")
    longer = dryas.range(5, partitions=4).map(stored.seen).map(stored.scaled)
    with pytest.raises(dryas.InputError, match="size"):
        longer.cache(checkpoint="keyed", checkpoint_key="a key")
    assert stored.sweep().cache(checkpoint="keyed", checkpoint_key="a key").count() == 4
    monkeypatch.setitem(stored.SCALE, "by", 4)
    with pytest.raises(dryas.InputError, match="the value of 'SCALE' has changed") as refusal:
        stored.sweep().cache(checkpoint="sweep")
    key = re.search("checkpoint_key='(.*)'", str(refusal.value))[1]
    with pytest.raises(dryas.InputError, match="the input has changed"):
        stored.sweep(3).cache(checkpoint="sweep", checkpoint_key=key)
    assert stored.sweep().cache(checkpoint="sweep", checkpoint_key=key).collect() == [0, 3, 6, 12]


def test_a_stored_sweep_can_grow_once_it_has_been_opened(version):
    stored.sweep().cache(checkpoint="sweep")
    assert stored.sweep(6).cache(checkpoint="sweep").collect() == [0, 3, 6, 9, 12, 15]
    assert computed() == 3


def test_the_weaker_digests_are_used_once_and_with_a_warning(tmp_path, monkeypatch):
    monkeypatch.chdir(stored.copy_of(1, tmp_path))
    with pytest.warns(dryas.DryasWarning, match="miss some changes"):
        stored.sweep().cache(checkpoint="sweep")
    with np.errstate(all="raise"), pytest.raises(dryas.InputError, match="seterr has changed"):
        stored.sweep().cache(checkpoint="sweep")


def test_the_release_s_digests_leave_out_what_is_named_in_text(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(Path(stored.__file__).with_name("named-in-text-1"), "saved")
    with pytest.warns(dryas.DryasWarning, match="miss some changes"):
        cached = named_in_text.query().cache(checkpoint="saved")
    assert (cached.collect(), computed()) == ([number > 3 for number in range(6)], 0)


def test_the_release_s_results_are_not_adopted_without_their_identity(tmp_path, monkeypatch):
    monkeypatch.chdir(stored.copy_of(1, tmp_path))
    os.remove("sweep/identity.json")
    with pytest.raises(dryas.InputError, match="lost its identity"):
        stored.sweep(5).cache(checkpoint="sweep")


@pytest.mark.parametrize("query", [wide_tables.joined, wide_tables.ordered])
def test_a_join_or_a_sort_of_a_wide_table_continues(version, query, tmp_path, monkeypatch):
    folder = Path(wide_tables.__file__).with_name(f"wide-tables-{version}")
    monkeypatch.chdir(shutil.copytree(folder, tmp_path / "wide"))
    for missing in range(1, 15 if version == 1 else 20), [0]:
        results = query().map(stored.seen).cache(checkpoint=query.__name__).collect()
        assert sorted(results) == list(range(1, wide_tables.ROWS, 4000))
        assert computed() in missing
