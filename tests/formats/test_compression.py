import bz2
import gzip
import io
import lzma
import random
import tarfile
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from Bio import bgzf

import dryas
from dryas.cli.main import main


def zipped(data, name="in.txt", **others):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for each, content in {name: data, **others}.items():
            archive.writestr(each, content)
    return file.getvalue()


def bgzipped(data):
    file = io.BytesIO()
    file.close = lambda: None
    with bgzf.BgzfWriter(fileobj=file) as writer:
        writer.write(data)
    return file.getvalue()


def unzipped(data):
    archive = zipfile.ZipFile(io.BytesIO(data))
    return archive.read(*archive.namelist())


PACK = {
    "gz": gzip.compress,
    "bgz": bgzipped,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": lambda data: pa.compress(data, "zstd", asbytes=True),
    "zip": zipped,
}
UNPACK = {
    "gz": gzip.decompress,
    "bgz": lambda data: bgzf.BgzfReader(mode="rb", fileobj=io.BytesIO(data)).read(1 << 30),
    "bz2": bz2.decompress,
    "xz": lzma.decompress,
    "zst": lambda data: pa.input_stream(pa.py_buffer(data), "zstd").read(),
    "zip": unzipped,
}
STREAMS = [suffix for suffix in PACK if suffix != "zip"]
LINES = [random.Random(index).randbytes(20).hex() for index in range(5000)]
TEXT = "".join(f"{line}\n" for line in LINES).encode()


@pytest.mark.parametrize("suffix", PACK)
def test_every_reader_decompresses(write, suffix):
    def packed(data, name):
        return write(PACK[suffix](data), f"{name}.{suffix.upper()}")

    np.save(array := io.BytesIO(), np.asfortranarray([[1, 2], [3, 4]]))
    pq.write_table(pa.table({"x": [1]}), table := io.BytesIO())
    assert dryas.read_text(packed(TEXT, "a"), partitions=3).collect() == LINES
    assert dryas.read_text(packed(b"", "empty")).collect() == []
    assert dryas.read_csv(packed(b"x,y\n1,2\n", "a.csv")).collect() == [(1, 2)]
    assert dryas.read_jsonl(packed(b'{"x": 1}\n', "a.jsonl")).collect() == [(1,)]
    assert dryas.read_fasta(packed(b">a\nAC\n", "a.fa")).collect() == [("a", "", "AC")]
    assert dryas.read_npy(packed(array.getvalue(), "a.npy")).to_numpy().tolist() == [[1, 2], [3, 4]]
    assert dryas.read_parquet(packed(table.getvalue(), "a.parquet")).collect() == [(1,)]
    assert list(dryas.apps.pagerank(packed(b"1 2\n", "links")).nodes) == [2, 1]


@pytest.mark.parametrize("suffix", STREAMS)
def test_streams_that_were_joined_are_all_read(write, suffix):
    data = b"".join(map(PACK[suffix], [b"a\nb", b"", b"c\n", TEXT]))
    assert dryas.read_text(write(data, f"a.{suffix}")).collect() == ["a", "bc", *LINES]


def test_padding_between_xz_streams_ends_nothing(write):
    data = lzma.compress(b"a\n") + bytes(8) + lzma.compress(b"b\n") + bytes(4)
    assert dryas.read_text(write(data, "a.xz")).collect() == ["a", "b"]


@pytest.mark.parametrize("suffix", PACK)
def test_a_damaged_file_is_an_error(write, suffix):
    data = PACK[suffix](TEXT)
    damaged = [data[:size] for size in (3, 20, len(data) // 2, len(data) - 3)]
    damaged.append(b"\x07" + data[1:])
    if suffix != "zip":
        damaged.append(data + b"\x07" + data[1:])
    if suffix != "zst":  # Arrow writes no checksum
        damaged.append(data[:5000] + bytes([data[5000] ^ 1]) + data[5001:])
    for index, each in enumerate(damaged):
        with pytest.raises(dryas.InputError, match=rf"{index}\.{suffix} is a damaged"):
            dryas.read_text(write(each, f"{index}.{suffix}")).count()


def test_bgzip_that_was_cut_between_blocks_gets_a_warning(write):
    with pytest.warns(dryas.DryasWarning, match="cut short"):
        assert dryas.read_text(write(bgzipped(b"a\n")[:-28], "a.vcf.gz")).collect() == ["a"]


@pytest.mark.parametrize("suffix", PACK)
def test_a_name_that_misleads(write, suffix):
    assert dryas.read_text(write(TEXT, f"plain.{suffix}"), partitions=3).collect() == LINES
    assert dryas.read_text(write(bz2.compress(b"a\n"), f"other.{suffix}")).collect() == ["a"]
    path = write(PACK[suffix](TEXT), "packed.txt")
    with pytest.raises(dryas.InputError, match=rf"end its name in \.{suffix}"):
        dryas.read_text(path, encoding="latin-1").collect()
    for read in dryas.read_csv, dryas.read_jsonl, dryas.read_fasta, dryas.read_npy:
        with pytest.raises(dryas.InputError, match=r"compressed file|zip archive"):
            read(path).collect()


def test_a_zip_must_hold_one_file(write):
    extras = {"d/": "", "__MACOSX/d/._a.txt": "\0", "d/.DS_Store": "\0"}
    assert dryas.read_text(write(zipped("a", "d/a.txt", **extras), "one.zip")).collect() == ["a"]
    path = write(zipped("a", "a.txt", **{"b.txt": "b"}), "two.zip")
    with pytest.raises(dryas.InputError, match=r"2 files.*zip://a\.txt::"):
        dryas.read_text(path).collect()
    assert dryas.read_text(f"zip://*.txt::{path}").collect() == ["a", "b"]


def test_the_file_in_a_zip_gives_the_suffix(write):
    np.save(array := io.BytesIO(), [[1.0, 2.0]])
    path = write(zipped(array.getvalue(), "points.npy"), "download.zip")
    assert dryas.apps.kmeans(path, 1).centers.tolist() == [[1, 2]]


@pytest.mark.parametrize("name", ["a.tar", "a.tar.gz", "a.tgz", "a.tar.xz"])
def test_a_tar_archive_is_refused(write, tmp_path, name):
    codec = {"gz": "gz", "xz": "xz"}.get(name[-2:], "")
    with tarfile.open(tmp_path / name, f"w:{codec}") as archive:
        archive.add(write("x,y\n1,2\n"), "a.csv")
    for read in dryas.read_text, dryas.read_csv:
        with pytest.raises(dryas.InputError, match="unpack it"):
            read(tmp_path / name).collect()


@pytest.mark.parametrize("suffix", PACK)
def test_text_is_written_compressed_with_the_same_bytes_every_time(tmp_path, suffix):
    path, written = tmp_path / f"a.txt.{suffix}", set()
    for partitions in 1, 7:
        dryas.from_iterable(LINES, partitions=partitions).write_text(path)
        written.add(path.read_bytes())
    assert list(map(UNPACK[suffix], written)) == [TEXT]
    dryas.range(0).write_jsonl(path)
    assert UNPACK[suffix](path.read_bytes()) == b""
    dryas.from_iterable([{"x": 1, "y": 2}]).write_csv(path := tmp_path / f"a.tsv.{suffix}")
    assert UNPACK[suffix](path.read_bytes()) == b"x\ty\n1\t2\n"


def test_a_zip_has_no_time_and_names_its_file(tmp_path):
    dryas.from_iterable([{"x": 1}]).write_csv(tmp_path / "out.zip")
    (entry,) = zipfile.ZipFile(tmp_path / "out.zip").infolist()
    assert (entry.filename, entry.date_time[0]) == ("out.csv", 1980)
    assert pd.read_csv(tmp_path / "out.zip").x.tolist() == [1]


@pytest.mark.parametrize("suffix", PACK)
def test_the_apps_compress_their_text(tmp_path, suffix):
    points = [[0, 0], [3, 0], [0, 4]]
    for run in [
        lambda path: dryas.apps.kmeans(points, 2, output=path),
        lambda path: dryas.apps.kmeans(points, 2, labels=path),
        lambda path: dryas.apps.embed(points, output=path),
        lambda path: dryas.apps.pagerank([(1, 2)], output=path),
        lambda path: dryas.apps.align(["ACGT", "ACGA"], output=path),
    ]:
        run(plain := tmp_path / "a.tsv")
        run(packed := tmp_path / f"a.tsv.{suffix}")
        assert UNPACK[suffix](packed.read_bytes()) == plain.read_bytes()


def test_a_name_never_promises_what_the_file_lacks(tmp_path):
    rows = dryas.range(2)
    for name, write in {
        "a.csv.7z": rows.write_csv,
        "a.lz4": rows.write_text,
        "a.tar.gz": rows.write_jsonl,
        "a.gz.zip": rows.write_text,
        "a.parquet.gz": rows.write_parquet,
        "a.npy.xz": rows.write_npy,
        "labels.rar": lambda path: dryas.apps.kmeans([[0], [1]], 1, labels=path),
        "a.npy.gz": lambda path: dryas.apps.align(["AC", "AG"], output=path),
        "a.png.gz": lambda path: dryas.apps.kmeans([[0], [1]], 1, plot=path),
    }.items():
        with pytest.raises(dryas.InputError, match="cannot write"):
            write(tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_a_zip_of_several_files_is_stored_whole(write, tmp_path):
    path = write(zipped("a", "a.csv", **{"b.csv": "b"}), "two.zip")
    assert not main(["store", "add", "two", str(path), "--root", str(tmp_path / "root")])
    chunks = dryas.Store([tmp_path / "root"]).read_file("two", "two.zip")
    assert b"".join(chunks) == path.read_bytes()
