"""Runs every example in the README, the manual and the docstrings."""

import doctest
import re
from importlib import import_module

import numpy as np
import pytest

import dryas
from tests.programs import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MODULES = [
    ".".join(path.relative_to(ROOT / "src").with_suffix("").parts).removesuffix(".__init__")
    for path in sorted((ROOT / "src").rglob("*.py"))
    if ">>>" in path.read_text()
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_examples_hold(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert not re.search(r"```python\n(?!>>>)", page.read_text()), "this example would not be run"
    assert doctest.testfile(str(page), module_relative=False, encoding="utf-8").failed == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_links_lead_somewhere(page):
    targets = re.findall(r"\]\(([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("name", MODULES)
def test_a_modules_examples_hold(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    failed, attempted = doctest.testmod(import_module(name), extraglobs={"dryas": dryas, "np": np})
    assert attempted > failed == 0


def test_the_files_that_the_architecture_names_exist():
    paths = re.findall(r"`(\w+/[\w/.]*)`", (ROOT / "docs/architecture.md").read_text())
    homes = ROOT, ROOT / "src/dryas"
    missing = {path for path in paths if not any((home / path).exists() for home in homes)}
    assert missing <= {"kernels/__pycache__"} < set(paths)
