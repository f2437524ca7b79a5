import gzip
import random
from functools import partial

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


@pytest.mark.parametrize("seed", range(20))
def test_written_lines_come_back(tmp_path, seed):
    rng, letters = random.Random(seed), 'a é😀"\\,\t\0\x0b\x0c\x1c\x85\u2028'
    lines = [
        "".join(rng.choices(letters, k=rng.randrange(5))) for _ in range(rng.choice([0, 1, 99]))
    ]
    path = tmp_path / rng.choice(["folder", "a.txt", "a.gz", "a.zst"])
    with dryas.engine("serial"):
        dryas.from_iterable(lines, partitions=3).write_text(path)
        assert dryas.read_text(path, partitions=rng.choice([1, 50])).collect() == lines


@pytest.mark.parametrize("compiles", ["0", "always"])
def test_lines_with_their_paths(write, tmp_path, monkeypatch, compiles):
    monkeypatch.setenv("DRYAS_COMPILE", compiles)
    a, b = write("x\n" * 900, "d/a.txt"), write(gzip.compress(b"y"), "d/b.gz")
    expected = [(str(a), "x")] * 900 + [(str(b), "y")]
    lines = dryas.read_text(tmp_path / "d", with_path=True, partitions=2)
    assert lines.collect() == expected
    assert type(lines.first()[0]) is str
    assert lines.map(lambda p: p[0][-2:] + p[1]).collect() == ["xtx"] * 900 + ["gzy"]
    assert lines.to_arrow().to_pylist()[-1] == {"column1": str(b), "column2": "y"}


def test_whole_files_come_as_they_are_stored(write, tmp_path):
    contents = {"a.gz": gzip.compress(b"a"), "b": b"", "c/d.bin": bytes(range(256))}
    expected = [{"path": str(write(data, name)), "data": data} for name, data in contents.items()]
    files = dryas.read_files(tmp_path)
    assert list(map(dict, files)) == files.to_arrow().to_pylist() == expected
    assert list(map(len, files.partitions())) == [1, 1, 1]


def test_a_binary_format_is_not_blamed_on_its_encoding(tmp_path):
    dryas.range(999).write_parquet(tmp_path / "a.parquet")
    with pytest.raises(dryas.InputError, match=r"is Parquet.*read_parquet"):
        dryas.read_text(tmp_path / "a.parquet").collect()


@pytest.mark.parametrize("read", [dryas.read_files, partial(dryas.read_text, with_path=True)])
def test_a_checkpoint_knows_the_paths_that_are_in_its_records(write, tmp_path, read):
    def run():
        paths = read(tmp_path / "d").map(lambda record: record[0])
        return paths.cache(checkpoint=tmp_path / "saved").collect()

    first = write("x", "d/a.txt")
    assert run() == run() == [str(first)]
    first.rename(first.with_name("b.txt"))
    with pytest.raises(dryas.InputError, match="checkpoint"):
        run()
