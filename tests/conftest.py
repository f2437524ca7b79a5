from pathlib import Path

import pytest

ENGINES = ("serial", "local", "local-isolated", "hostile")


def pytest_addoption(parser):
    parser.addoption(
        "--engine",
        action="append",
        help=f"an engine for tests/conformance; may be repeated (default: {', '.join(ENGINES)})",
    )


@pytest.fixture(scope="session")
def data():
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data sets are not in ../shared/data")
    return folder


@pytest.fixture
def write(tmp_path):
    """Writes text or bytes, exactly as given, to a new file."""

    def write_file(content, name="input.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write_file
