"""However a file is spoiled, its reader gives a result or an `InputError`."""

import io
import os
import random
import warnings
from contextlib import suppress

import numpy as np
import pytest

import dryas
from dryas.apps.embedding.distance_files import read_matrix
from dryas.formats.csv_layout import Hints

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 150))
TOKENS = [
    *b'"\n\r,;\t |#>@+-.e09\0\xff{}[]:%',
    b"\xef\xbb\xbf",
    b"nan",
    b"1e999",
    b"9" * 25,
    "é".encode(),
]


def saved(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def rank(path):
    return dryas.apps.pagerank(path, iterations=1)


READERS = {
    "a.csv": (b'id,name,x\n1,"a,\nb",2.5\n2,c,\n', lambda p: dryas.read_csv(p).collect()),
    "a.jsonl": (
        b'{"a": 1, "b": [2.5]}\n{"a": 2, "c": "x"}\n',
        lambda p: dryas.read_jsonl(p).collect(),
    ),
    "a.fa": (b">a one\nACGT\nAC\n>b\nGG\n", lambda p: dryas.read_fasta(p).collect()),
    "a.fastq": (b"@a\nACGT\n+\nIIII\n@b\nGG\n+\nII\n", lambda p: dryas.read_fasta(p).collect()),
    "a.npy": (saved(np.ones((2, 2))), lambda p: dryas.read_npy(p).collect()),
    "points.csv": (b"name;x;y\na;1,5;2\nb;3;4\n", lambda p: dryas.apps.kmeans(p, 1)),
    "edges.txt": (b"# from to\n1 2\n2 3\n3 1\n", rank),
    "lists.txt": (b"a: b c\nb: c\nc:\n", rank),
    "a.mtx": (b"%%MatrixMarket matrix coordinate real general\n3 3 2\n1 2 1.5\n2 3 1\n", rank),
    "a.phy": (b"2\na 0 0.5\nb 0.5 0\n", lambda p: read_matrix(str(p), Hints())),
    "matrix.tsv": (b"id\ta\tb\na\t0\t1\nb\t1\t0\n", lambda p: read_matrix(str(p), Hints())),
}


def spoiled(content, chance):
    for _ in range(chance.randint(1, 3)):
        at, token = chance.randrange(len(content) + 1), chance.choice(TOKENS)
        token = bytes([token]) if isinstance(token, int) else token
        new = chance.choice([token, token, b"", content[chance.randrange(at + 1) : at]])
        content = content[:at] + new + content[at + chance.choice([0, 0, 1, 3, 99]) :]
    return content


@pytest.mark.parametrize("name", READERS)
def test_a_spoiled_file_is_read_or_refused(name, write):
    (clean, read), chance, crashes = READERS[name], random.Random(name), {}
    with dryas.engine("serial"), warnings.catch_warnings():
        warnings.simplefilter("ignore", dryas.DryasWarning)
        read(write(clean, name))
        for content in (spoiled(clean, chance) for _ in range(ROUNDS)):
            try:
                with suppress(dryas.InputError):
                    read(write(content, name))
            except Exception as error:
                crashes[repr(error)[:60]] = content
    assert crashes == {}
