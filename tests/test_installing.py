"""From a wheel and from a git URL, with no extras, outside the checkout."""

import os
import shutil
import sys

import pytest

from tests.needs import need
from tests.programs import ROOT, output_of

QUERY = "import dryas; print(dryas.range(10**6).map(lambda x: sum([x])).sum(), dryas.__file__)"
READ_ONLY = 'mount --bind "$0" "$0" && mount -o remount,ro,bind "$0" && exec "$@"'


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """Of the files as they are now, committed or not."""
    need("git", "user namespaces")
    folder = tmp_path_factory.mktemp("repository")
    shutil.copytree(ROOT / "src", folder / "src", ignore=shutil.ignore_patterns("__pycache__"))
    for name in "pyproject.toml", "README.md", "LICENSE":
        shutil.copy(ROOT / name, folder)
    git = "git", "-c", "user.name=test", "-c", "user.email=test@example.org"
    for words in "init -q", "add .", "commit -qm test":
        output_of(*git, *words.split(), cwd=folder)
    return folder


@pytest.fixture(scope="module")
def venv(tmp_path_factory):
    """The dependencies that one installation brings stay for the next."""
    folder = tmp_path_factory.mktemp("venv")
    output_of(sys.executable, "-m", "venv", "--without-pip", folder)
    return folder


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_a_read_only_installation_works(origin, repository, venv, tmp_path, write, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    pip = sys.executable, "-m", "pip", "--quiet"
    wanted = f"git+{repository.as_uri()}"
    if origin == "wheel":
        output_of(*pip, "wheel", "--no-deps", "-w", tmp_path, repository)
        (wanted,) = tmp_path.glob("*.whl")
    pip += "--python", venv / "bin" / "python"
    output_of(*pip, "uninstall", "--yes", "dryas")
    output_of(*pip, "install", "--no-compile", wanted)

    def installed(program, *arguments):
        command = "unshare", "-rm", "sh", "-c", READ_ONLY, venv, venv / "bin" / program, *arguments
        caches = {"XDG_CACHE_HOME": tmp_path / "cache", "PYTHONPYCACHEPREFIX": f"{venv}-bytecode"}
        return output_of(*command, cwd=tmp_path, **caches)

    assert installed("python", "-m", "dryas", "--version") == f"{installed('dryas', '--version')}"
    assert installed("python", "-c", QUERY).startswith(f"499999500000 {venv}")
    points = write("x\n0\n1\n10\n11\n")
    flags = "-k 2 --init first --report run.html".split()
    assert installed("dryas", "kmeans", points, *flags).split() == ["x", "0.5", "10.5"]
    assert os.listdir(tmp_path / "cache")
    assert len(list(venv.rglob("*.java"))) == len(list((ROOT / "src").rglob("*.java")))
