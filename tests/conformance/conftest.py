"""Every test in this folder runs on each chosen engine, and may ask only for its capabilities."""

import os
import uuid
from contextlib import nullcontext

import pytest

import dryas
from tests.conftest import ENGINES, new_azure_account

SETUPS = {
    "local": ("local", {"workers": 2}),
    "local-isolated": ("local", {"workers": 3, "isolate": True}),
    "ray": ("ray", {"workers": 2}),
    "mpi": ("mpi", {"workers": 2}),
    "hadoop": ("hadoop", {"workers": 2}),
    "azure": ("azure", {"workers": 2}),
    "dask": ("dask", {"workers": 2}),
}


def pytest_generate_tests(metafunc):
    # MPI needs its own launch, which tests/engines/test_mpi.py makes.
    chosen = metafunc.config.getoption("engine") or [name for name in ENGINES if name != "mpi"]
    metafunc.parametrize("engine", chosen, indirect=True, scope="package")


@pytest.fixture(scope="package", autouse=True)
def engine(request):
    name, options = SETUPS.get(request.param, (request.param, {}))
    account = new_azure_account() if name == "azure" else nullcontext()
    with account, dryas.engine(name, **options) as running:
        yield running


class Tally:
    """Counts calls from any process, in a folder."""

    def __init__(self, folder):
        self.folder = folder

    def __call__(self, value):
        (self.folder / uuid.uuid4().hex).touch()
        return value

    def __len__(self):
        return len(os.listdir(self.folder))


@pytest.fixture
def tally(tmp_path_factory):
    return Tally(tmp_path_factory.mktemp("tally"))
