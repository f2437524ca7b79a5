"""Kernels run wherever their machine code can or cannot be kept."""

import os
import platform
import shutil
import sys
import textwrap

import pytest

from tests.disks import with_small_disks
from tests.programs import ROOT, run

SOURCE = """
    import numpy as np
    from dryas.kernels.graphs import add_at

    totals = np.zeros(3)
    add_at(totals, np.uint32([2, 0, 2]), np.ones(3))
    print(totals.tolist())
"""
COMPILING, NOTHING_KEPT = "compiling kernels", "set NUMBA_CACHE_DIR"


def said(source=SOURCE, answer="[1.0, 0.0, 2.0]", launcher=(), **options):
    """What a program that calls a kernel says, beside its right answer."""
    done = run(*launcher, sys.executable, "-c", textwrap.dedent(source), **options)
    assert done.stdout == f"{answer}\n", done.stderr
    return done.stderr


@pytest.fixture
def homeless(tmp_path):
    """Files stand where the caches would be, which stops even root from writing there."""
    package = tmp_path / "site" / "dryas"
    shutil.copytree(ROOT / "src" / "dryas", package, ignore=shutil.ignore_patterns("__pycache__"))
    for file in package / "kernels" / "__pycache__", tmp_path / "home":
        file.touch()
    (tmp_path / "tmp").mkdir()
    places = {"PYTHONPATH": "site", "HOME": "home", "TMPDIR": "tmp"}
    unset = {"XDG_CACHE_HOME": "", "NUMBA_CACHE_DIR": ""}
    return {name: str(tmp_path / place) for name, place in places.items()} | unset


def test_a_read_only_install_without_a_home_compiles_once(homeless):
    assert COMPILING in said(**homeless)
    assert said(**homeless) == ""


@pytest.mark.parametrize("kind", ["open to all", "a link"])
def test_a_temporary_folder_that_others_may_control_is_not_used(homeless, tmp_path, kind):
    folder, elsewhere = tmp_path / "tmp" / f"dryas-kernels-{os.getuid()}", tmp_path / "elsewhere"
    if kind == "a link":
        elsewhere.mkdir(0o700)
        folder.symlink_to(elsewhere)
    else:
        folder.mkdir()
        folder.chmod(0o777)
    assert NOTHING_KEPT in said(**homeless)
    assert os.listdir(folder) == []


def test_a_large_grouping_needs_no_cache_at_all(homeless, tmp_path):
    (tmp_path / "tmp" / f"dryas-kernels-{os.getuid()}").touch()
    source = """
        import dryas
        from dryas.columns.large import kernels

        kernels.patience = -1
        groups = dryas.range(3000).group_by(lambda x: x % 3).map(lambda g: (g.key, g.count()))
        print(sorted(groups))
    """
    assert NOTHING_KEPT in said(source, "[(0, 1000), (1, 1000), (2, 1000)]", **homeless)


def test_a_full_disk_is_passed_over(homeless, tmp_path):
    launcher = with_small_disks(disk := tmp_path / "disk")
    source = f"from tests.disks import fill\nfill({str(disk)!r})\n{textwrap.dedent(SOURCE)}"
    homeless["NUMBA_CACHE_DIR"] = str(disk)
    assert NOTHING_KEPT not in said(source, launcher=launcher, cwd=ROOT, **homeless)
    assert len(list(tmp_path.glob("tmp/dryas-kernels-*/*"))) == 1


def test_what_an_installer_compiled_is_read_from_a_read_only_folder(tmp_path):
    """The disk is only there for its namespace, in which the cache can be mounted afresh."""
    launcher, cache = with_small_disks(tmp_path / "disk"), str(tmp_path / "cache")
    launcher += ["sh", "-c", 'mount --bind -o ro "$0" "$0" && exec "$@"', cache]
    assert COMPILING in said(NUMBA_CACHE_DIR=cache)
    assert said(launcher=launcher, NUMBA_CACHE_DIR=cache) == ""


def test_a_damaged_file_is_compiled_again(homeless, tmp_path):
    said(**homeless)
    (file,) = tmp_path.glob("tmp/dryas-kernels-*/*")
    content = bytearray(file.read_bytes())
    content[len(content) // 2] ^= 1
    file.write_bytes(content)
    assert COMPILING in said(**homeless)


def test_code_from_before_an_edit_is_not_kept_for_the_new_source(homeless):
    edit = """
        import pathlib, dryas.kernels.graphs as graphs
        file = pathlib.Path(graphs.__file__)
        file.write_text(file.read_text().replace("+= amounts[at]", "+= 2 * amounts[at]"))
    """
    said(textwrap.dedent(edit) + textwrap.dedent(SOURCE), **homeless)
    said(answer="[2.0, 0.0, 4.0]", **homeless)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it narrows an x86 CPU")
def test_unlike_machines_never_write_the_same_file(tmp_path):
    """Each has a folder of its own here, as if neither saw the other's work until too late."""
    said(NUMBA_CACHE_DIR=str(tmp_path / "a"))
    said(NUMBA_CACHE_DIR=str(tmp_path / "b"), NUMBA_CPU_NAME="generic")
    a, b = ({file.name for file in tmp_path.glob(f"{each}/*/*")} for each in "ab")
    assert (len(a), len(b), a & b) == (1, 1, set())
