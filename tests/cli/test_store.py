import shutil
from functools import partial

from tests.programs import dryas_command, python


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


def test_cat_reads_the_catalog_no_more_for_many_files_than_for_one(tmp_path, write):
    store = partial(dryas_command, "store", cwd=tmp_path, DRYAS_STORE="one, two")
    store("add", "notes", *(write(name, f"{name}.txt") for name in "abc"))
    assert store("cat", "notes", "c.txt", "a.txt").stdout == "ca"
    assert "has no file 'd.txt'" in store("cat", "notes", "d.txt").stderr
    source = """
        import sys
        from dryas.cli.main import main

        opened = []
        sys.addaudithook(lambda event, details: event == "open" and opened.append(str(details[0])))
        for files in ["a.txt"], []:
            opened.clear()
            main(["store", "cat", "notes", *files, "--root", "one"])
            print(sum("catalog/notes" in path for path in opened), flush=True)
    """
    one, three = python(source, cwd=tmp_path).split()
    assert (one[0], three) == ("a", f"abc{one[1:]}")
