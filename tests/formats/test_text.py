import gzip
import random

import pytest

import dryas


@pytest.mark.parametrize("seed", range(8))
def test_lines_are_the_same_wherever_the_file_is_split(write, seed):
    choose = random.Random(seed)
    lines = [
        "".join(choose.choices("aé€ \x1c\u2028", k=choose.choice([0, 1, 9]))) for _ in range(12)
    ]
    ending = ["\n", "\r\n", "\r"][seed % 3]
    path = write("\ufeff" + ending.join([*lines, "last"]) + ending * (seed % 2))
    for partitions in [None, *range(1, 60, 3), 500]:
        assert dryas.read_text(path, partitions=partitions).collect() == [*lines, "last"]


def test_folders_globs_and_gzip(write, tmp_path):
    write("b\n", "books/b [1].txt")
    write(gzip.compress(b"a1\na2\n"), "books/a.txt.gz")
    write("c", "books/more/c.txt")
    write("", "books/empty.txt")
    write("junk", "books/.DS_Store")
    assert dryas.read_text(tmp_path / "books").collect() == ["a1", "a2", "b", "c"]
    assert dryas.read_text(f"{tmp_path}/**/*.txt").collect() == ["b", "c"]
    assert dryas.read_text(f"{tmp_path}/**").collect() == ["a1", "a2", "b", "c"]
    listed = [tmp_path / "books/more", tmp_path / "books/b [1].txt"]
    assert dryas.read_text(listed, partitions=5).collect() == ["c", "b"]


def test_a_large_file_is_split(write):
    parts = list(dryas.read_text(write("some words\n" * 300_000), partitions=2).partitions())
    assert list(map(len, parts)) == [150_000, 150_000]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding(write, encoding):
    path = write(("café\n" * 50).encode(encoding))
    assert dryas.read_text(path, encoding=encoding).collect() == ["café"] * 50


def test_missing_and_damaged_files_are_named(write, tmp_path):
    with pytest.raises(FileNotFoundError, match=r"\*\.txt does not exist"):
        dryas.read_text(tmp_path / "*.txt")
    with pytest.raises(dryas.InputError, match=r"cut\.gz is a damaged gzip file"):
        dryas.read_text(write(gzip.compress(b"line\n" * 99)[:-9], "cut.gz")).count()


@pytest.mark.usefixtures("either_loops", "compiling_at_once")
def test_line_breaks_are_found_at_every_place_in_a_block(write):
    lines = ["é" * (n % 3) + "x" * (n % 131) for n in range(1000)]
    read = dryas.read_text(write("\n".join(lines)), partitions=2)
    assert read.map(lambda line: line + "!").collect() == [line + "!" for line in lines]
