import pickle
import shutil
from importlib import import_module
from pathlib import Path

import pytest

import dryas
from tests.stored import pickles

pytestmark = pytest.mark.filterwarnings("ignore:.*another Python or dryas")


def from_a_dataset():
    return dryas.read_dataset(dryas.Store(["store"]), "values", allow_pickle=True).first()


def from_a_loop():
    return pickles.loop("not computed again", 1).state


def from_a_cache():
    return pickles.cache(dryas.from_iterable(["not computed again"])).first()


def from_the_users_own_file():
    values = pickle.loads(Path("own.pickle").read_bytes())
    assert values["info"].name == "values"
    return values


@pytest.mark.parametrize(
    "load", [from_a_dataset, from_a_loop, from_a_cache, from_the_users_own_file]
)
def test_each_public_class_opens_as_the_first_release_pickled_it(load, tmp_path, monkeypatch):
    stored = Path(pickles.__file__).with_name("pickles-1")
    monkeypatch.chdir(shutil.copytree(stored, tmp_path / "copy"))
    with dryas.engine("serial"):
        old, new = load(), pickles.values()
        assert dryas.range(4).aggregate(old["aggregator"]) == 6
    assert [type(old[name]) for name in new] == list(map(type, new.values()))
    assert (old["row"].city, old["failure"].record, type(old["failure"].error)) == (
        "Oslo",
        "x",
        ValueError,
    )
    assert (old["group"].key, old["group"].sum(lambda row: row.size)) == (2, 14)
    assert (old["per_worker"](), old["loop"].state, str(old["fault"])) == ([], 1, "rows: no copy")
    assert old["kmeans"].centers.tolist() == new["kmeans"].centers.tolist()
    assert old["pagerank"].ranks.tolist() == [0.5, 0.5]
    assert old["estimator"].predict(pickles.POINTS).tolist() == old["estimator"].labels_.tolist()


@pytest.mark.parametrize(
    ("module", "name"),
    [
        ("engine", "Capabilities"),
        ("job", "Handle"),
        ("events", "TaskFinished"),
        ("task", "run_task"),
        ("walk", "walk"),
        ("shipping", "pack"),
        ("futures", "FuturesEngine"),
        ("futures", "Cluster"),
        ("bundles", "compute"),
        ("cores", "allotted_cores"),
    ],
)
def test_an_engine_plug_in_finds_what_it_imported_from_the_first_release(module, name):
    assert callable(getattr(import_module(f"dryas.runtime.{module}"), name))
