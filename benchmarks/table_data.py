"""Generated tables and text. Parquet files have Arrow's default settings."""

import itertools
import string

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq


def write_sales(path, rows=10_000_000):
    random = np.random.default_rng(0)
    columns = {
        "key": random.integers(1000, size=rows),
        "quantity": random.integers(1, 51, rows),
        "price": random.uniform(1, 1000, rows),
        "discount": random.integers(11, size=rows) / 100,
    }
    pq.write_table(pa.table(columns), path)


def write_words(path, words=20_000_000, distinct=100_000):
    """Ten to a line. By Zipf's law, a word's frequency falls with its rank; short words lead."""
    spellings = (itertools.product(string.ascii_lowercase, repeat=n) for n in itertools.count(2))
    letters = itertools.islice(itertools.chain.from_iterable(spellings), distinct)
    vocabulary = np.array(list(map("".join, letters)), object)
    weights = np.arange(1, distinct + 1) ** -0.88
    chosen = np.random.default_rng(0).choice(
        vocabulary, (words // 10, 10), p=weights / weights.sum()
    )
    path.write_text("".join([" ".join(line) + "\n" for line in chosen.tolist()]))
