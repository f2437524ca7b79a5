"""Runs every example in the README, the manual and the docstrings."""

import doctest
import re
import shlex
from importlib import import_module

import numpy as np
import pytest

import dryas
from dryas.cli.main import _parser
from tests.programs import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
MODULES = [
    ".".join(path.relative_to(ROOT / "src").with_suffix("").parts).removesuffix(".__init__")
    for path in sorted((ROOT / "src").rglob("*.py"))
    if ">>>" in path.read_text()
]


def name_of(page):
    return str(page.relative_to(ROOT))


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_a_pages_examples_hold(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = page.read_text()
    assert not re.search(r"```python.*\n(?!>>>|--8<--)", text), "this example would not be run"
    unfenced = re.sub(r"(?m)^```.*", "", text)  # a blank line ends an example's output
    names = {"__name__": "__main__"}
    examples = doctest.DocTestParser().get_doctest(unfenced, names, page.name, str(page), 0)
    assert doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(examples).failed == 0


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_a_pages_links_lead_somewhere(page):
    targets = re.findall(r"\]\(([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_commands_that_the_pages_show_are_understood():
    text = "".join(page.read_text() for page in PAGES)
    scripts = "".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL))
    commands, parser = re.findall(r"\bdryas (.*)", scripts), _parser()
    assert len(commands) > 30
    for command in commands:
        parser.parse_args(shlex.split(command, comments=True))


@pytest.mark.parametrize("name", MODULES)
def test_a_modules_examples_hold(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    failed, attempted = doctest.testmod(import_module(name), extraglobs={"dryas": dryas, "np": np})
    assert attempted > failed == 0


def test_the_reference_lists_every_environment_variable():
    sources = "".join(path.read_text() for path in (ROOT / "src").rglob("*.py"))
    listed = (ROOT / "docs/reference/environment.md").read_text()
    assert set(re.findall(r"DRYAS_\w+", sources)) == set(re.findall(r"DRYAS_\w+", listed))


def test_the_files_that_the_architecture_names_exist():
    paths = re.findall(r"`(\w+/[\w/.]*)`", (ROOT / "docs/architecture.md").read_text())
    homes = ROOT, ROOT / "src/dryas"
    missing = {path for path in paths if not any((home / path).exists() for home in homes)}
    assert missing <= {"kernels/__pycache__"} < set(paths)
