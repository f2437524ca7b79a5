"""What some tests need of a machine, and `make test` cannot always install.

Without it they are skipped, with the remedy. In CI they fail, so that no test is lost unseen.
"""

import os
import shutil
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from typing import NamedTuple

import pytest

from tests.programs import ROOT, run

DATA = ROOT.parent / "shared" / "data"


class Need(NamedTuple):
    is_met: Callable[[], object]
    remedy: str


def _package(name, *programs):
    return Need(lambda: all(map(shutil.which, programs)), f"run `apt install {name}`, or the like")


def _wheel(module):
    return Need(lambda: find_spec(module), "use Python 3.14 or earlier, for which it has wheels")


def _succeeds(*command):
    return shutil.which(command[0]) and run(*command).returncode == 0


NEEDS = {
    "BWA": _package("bwa", "bwa"),
    "Chromium": _package("chromium", "chromium"),
    "EMBOSS": _package("emboss", "transeq"),
    "git": _package("git", "git"),
    "GNU parallel": _package("parallel", "parallel"),
    "ip": _package("iproute2", "ip"),
    "JDK": _package("default-jdk-headless", "java", "javac"),
    "npm": _package("npm", "npm", "node"),
    "vsearch": _package("vsearch", "vsearch"),
    "Ray": _wheel("ray"),
    "scikit-bio": _wheel("skbio"),
    "micromamba": Need(lambda: shutil.which("micromamba"), "put conda-forge's on the PATH"),
    "public data": Need(DATA.is_dir, f"put the data sets in {DATA}"),
    "root": Need(lambda: os.geteuid() == 0, "run the tests as root"),
    "user namespaces": Need(
        lambda: _succeeds("unshare", "-rmn", "mount", "-t", "tmpfs", "none", "/tmp"),
        "install `unshare` and `mount`, and let users make namespaces or run the tests as root",
    ),
}


@cache
def _is_met(name):
    return NEEDS[name].is_met()


def need(*names):
    """Ends the test or the fixture that calls it, unless this machine has them all."""
    __tracebackhide__ = True
    if lacks := [f"{name}: {NEEDS[name].remedy}" for name in names if not _is_met(name)]:
        end = pytest.fail if os.environ.get("CI") else pytest.skip
        end("needs " + "; and ".join(lacks))


def scikit_bio():
    need("scikit-bio")
    import skbio

    return skbio
