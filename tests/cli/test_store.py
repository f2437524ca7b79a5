import shutil
from functools import partial

from tests.programs import dryas_command


def test_a_store_from_the_command_line(tmp_path, write):
    store = partial(dryas_command, "store", cwd=tmp_path, DRYAS_STORE="one, two")
    write("city;size\r\nÅrhus;3\r\n", "Cities.CSV")
    write(">a\nACGT\n", "genes.fa")
    assert store("add", "cities", "Cities.CSV").stderr == "sealed cities: 1 record, 2 replicas\n"
    assert "1 whole file" in store("add", "genes", "genes.fa", "--lease", "2 Days").stderr
    assert store("add", "genes", "genes.fa").returncode == 2
    assert [line.split()[0] for line in store("ls").stdout.splitlines()] == ["cities", "genes"]
    assert "Row(city: str, size: int)" in store("info", "cities").stdout

    shutil.rmtree(tmp_path / "one")
    printed = store("cat", "cities")
    assert (printed.stdout, "warning" in printed.stderr) == ("city,size\nÅrhus,3\n", True)
    assert [store(action).returncode for action in ("verify", "repair", "verify")] == [1, 0, 0]
    assert store("cat", "genes", "--root", "one").stdout == ">a\nACGT\n"

    store("rm", "cities")
    store("renew", "genes", "--lease", "0")
    assert store("gc").stderr == "removed genes: its lease had expired\n"
    assert (store("ls").stdout, store("cat", "cities").returncode) == ("", 2)
