import gc
import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from dryas.columns.large import kernels
from tests.azurite import azurite
from tests.minio import minio
from tests.needs import DATA, need
from tests.programs import BIN, MPIEXEC

ENGINES = ("serial", "local", "local-isolated", "hostile", "ray", "dask", "hadoop", "azure", "mpi")
CLUSTER_ENGINES = ("ray", "dask", "hadoop", "azure", "mpi")
NEEDS_OF_ENGINES = {"ray": "Ray", "hadoop": "JDK"}
CLUSTER_FILES = "across_hosts azure hadoop mpi ray_and_dask unlike_machines".split()
LONGEST_FILES = "faults installing manual recipes local commands".split()  # in time


def pytest_addoption(parser):
    parser.addoption(
        "--engine",
        action="append",
        help=f"an engine for tests/conformance; may be repeated (default: {', '.join(ENGINES)})",
    )
    parser.addoption("--ranks", default="3", help="how many, for `--engine mpi` (default: 3)")


def engine_of(item):
    return getattr(item, "callspec", None) and item.callspec.params.get("engine")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """When tests run side by side, those that share an engine or a file stay in one process."""
    for item in items:
        engine = engine_of(item)
        name = item.path.stem.removeprefix("test_")
        is_shared = engine and "conformance" in item.path.parts
        item.add_marker(pytest.mark.xdist_group(engine if is_shared else name))
        if engine in CLUSTER_ENGINES or name in CLUSTER_FILES:
            item.add_marker(pytest.mark.cluster)
    if "PYTEST_XDIST_WORKER" in os.environ:  # so that no core waits for a long one at the end
        items.sort(key=lambda item: item.path.stem.removeprefix("test_") not in LONGEST_FILES)


def pytest_runtest_setup(item):
    if needed := NEEDS_OF_ENGINES.get(engine_of(item)):
        need(needed)


def pytest_collection_finish():
    gc.freeze()  # or each collection would go through all the libraries that the tests import
    gc.set_threshold(20_000)


def inside_mpiexec():
    return "PMI_RANK" in os.environ or "PMIX_RANK" in os.environ


@pytest.hookimpl(wrapper=True)
def pytest_cmdline_main(config):
    """`--engine mpi` runs this same command on rank 0."""
    if "mpi" in (config.getoption("engine") or ()) and not inside_mpiexec():
        runner = Path(pytest.__file__).with_name("__main__.py")
        launch = [*MPIEXEC, "-n", config.getoption("ranks")]
        command = [*launch, BIN / "dryas", "run", "--engine", "mpi", runner]
        sys.exit(subprocess.call([*command, *config.invocation_params.args]))
    return (yield)


@pytest.fixture(scope="session")
def data():
    need("public data")
    return DATA


@contextmanager
def new_azure_account():
    """The engine's tests each take a new one: Azurite stalls as it sweeps up after ten minutes."""
    with azurite() as connection, pytest.MonkeyPatch.context() as patch:
        patch.setenv("AZURE_STORAGE_CONNECTION_STRING", connection)
        yield connection


@pytest.fixture(scope="session")
def azure_account():
    """One for all `az://` paths, since fsspec keeps its first client in every process."""
    with new_azure_account() as connection:
        yield connection


@pytest.fixture(scope="session")
def s3_account(tmp_path_factory):
    with minio(tmp_path_factory.mktemp("minio")) as settings, pytest.MonkeyPatch.context() as patch:
        for name, value in settings.items():
            patch.setenv(name, value)
        yield settings


@pytest.fixture
def write(tmp_path):
    """Writes text or bytes, exactly as given, to a new file."""

    def write_file(content, name="input.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write_file


@pytest.fixture(params=["numpy", "numba"])
def either_loops(request, monkeypatch):
    """Runs a test on the loops of small jobs, and again on those of large ones."""
    monkeypatch.setattr(kernels, "patience", -1 if request.param == "numba" else 2**62)


def pytest_configure():
    # OpenBLAS's idle threads spin for 0.1 s in each of the many programs that the tests start.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    if not os.access(os.path.expanduser("~"), os.W_OK):  # Matplotlib and Jupyter would complain
        (home := Path(sys.prefix, "home")).mkdir(exist_ok=True)
        os.environ["HOME"] = str(home)
    # A shell's background job ignores Ctrl-C, and the programs under test would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def compiling_at_once(monkeypatch):
    monkeypatch.setenv("DRYAS_COMPILE", "always")
