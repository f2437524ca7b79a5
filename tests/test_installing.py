"""From a wheel and from a git URL, with no extras, outside the checkout."""

import os
import re
import shutil
import sys

import pytest

from dryas.report.run import read_log
from tests.needs import need
from tests.programs import ROOT, output_of

PIP = sys.executable, "-m", "pip", "--quiet"
QUERY = "import dryas; print(dryas.range(10**6).map(lambda x: sum([x])).sum(), dryas.__file__)"
READ_ONLY = 'mount --bind "$0" "$0" && mount -o remount,ro,bind "$0" && exec "$@"'
DOCTEST = """
import doctest, dryas
with dryas.engine(report="run.html"):
    failed, attempted = doctest.testfile("example.txt", module_relative=False, encoding="utf-8")
assert attempted > failed == 0
"""


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    """The files as they are now, committed or not."""
    folder = tmp_path_factory.mktemp("sources")
    shutil.copytree(ROOT / "src", folder / "src", ignore=shutil.ignore_patterns("__pycache__"))
    for name in "pyproject.toml", "README.md", "LICENSE", ".gitignore":
        shutil.copy(ROOT / name, folder)
    return folder


@pytest.fixture(scope="module")
def venv(tmp_path_factory):
    """The dependencies that one installation brings stay for the next."""
    folder = tmp_path_factory.mktemp("outside") / "venv"
    output_of(sys.executable, "-m", "venv", "--without-pip", folder)
    return folder


def as_wheel(sources, folder):
    output_of(*PIP, "wheel", "--no-deps", "-w", folder, sources)
    return next(folder.glob("*.whl"))


def as_git_url(sources, folder):
    need("git")
    shutil.copytree(sources, folder, dirs_exist_ok=True)
    git = "git", "-c", "user.name=test", "-c", "user.email=test@example.org"
    for words in "init -q", "add .", "commit -qm test --no-gpg-sign":
        output_of(*git, *words.split(), cwd=folder)
    return f"git+{folder.as_uri()}"


@pytest.fixture(scope="module", params=[as_wheel, as_git_url])
def installed(request, sources, venv, tmp_path_factory):
    """The environment in which to run it. Nothing is written in the venv, nor in the home."""
    wanted = request.param(sources, tmp_path_factory.mktemp("origin"))
    pip = *PIP, "--python", venv / "bin" / "python"
    output_of(*pip, "uninstall", "--yes", "dryas", PYTHONPATH="")
    output_of(*pip, "install", "--no-compile", "--only-binary", ":all:", wanted, PYTHONPATH="")
    caches = {"XDG_CACHE_HOME": f"{venv}-cache", "PYTHONPYCACHEPREFIX": f"{venv}-bytecode"}
    return {"PYTHONPATH": "", "NUMBA_CACHE_DIR": "", **caches}


def files_in(package):
    files = (each for each in package.rglob("*") if "__pycache__" not in each.parts)
    return {str(each.relative_to(package)): each.read_bytes() for each in files if each.is_file()}


@pytest.mark.usefixtures("installed")
def test_every_file_of_the_package_is_there(sources, venv):
    (package,) = venv.glob("lib/*/site-packages/dryas")
    found = files_in(package)
    assert found == files_in(sources / "src" / "dryas")
    assert {".css", ".java", ".typed"} <= {os.path.splitext(name)[1] for name in found}


def test_a_read_only_installation_works(installed, venv, tmp_path, write):
    need("user namespaces")

    def said(program, *arguments):
        command = "unshare", "-rm", "sh", "-c", READ_ONLY, venv, venv / "bin" / program, *arguments
        return output_of(*command, cwd=tmp_path, **installed)

    assert said("python", "-m", "dryas", "--version") == said("dryas", "--version")
    assert said("python", "-c", QUERY).startswith(f"499999500000 {venv}")
    points = write("x\n0\n1\n10\n11\n")
    flags = "-k 2 --init first --report run.html".split()
    assert said("dryas", "kmeans", points, *flags).split() == ["x", "0.5", "10.5"]
    assert os.listdir(installed["XDG_CACHE_HOME"])


def test_the_readmes_first_example_runs_as_machine_code(installed, venv, tmp_path, write):
    readme = (ROOT / "README.md").read_text("utf-8")
    write(re.search(r"```python\n(.*?)```", readme, re.DOTALL)[1], "example.txt")
    output_of(venv / "bin" / "python", "-c", DOCTEST, cwd=tmp_path, **installed)
    stages = read_log(tmp_path / "run.events.jsonl").stages.values()
    (function,) = (each for stage in stages for each in stage.lambdas)
    assert function.compiled > function.fallen.total()  # Python begins while it is compiled
