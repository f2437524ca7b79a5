"""`make` wrote wide-tables-1 under 0.1.0, and wide-tables-2 under the first dryas that noted cuts.

None of them may change. 0.1.0 sized a join or a sort by whole rows, and moved no filter.
"""

import os
from pathlib import Path

import numpy as np
import pyarrow as pa

import dryas
from tests.stored.checkpoints import seen

ROWS = 120_000  # which take over 32 MB with all their columns, and under it with two


def wide():
    keys = np.arange(ROWS) * 7919 % ROWS
    return dryas.from_arrow(pa.table({f"c{n}": keys + n for n in range(40)}), partitions=2)


def joined():
    pairs = wide().join(wide(), lambda row: row.c0)
    return pairs.filter(lambda pair: pair[1].c0 % 4000 == 0).map(lambda pair: pair[0].c1)


def ordered():
    rows = wide().sort_by(lambda row: row.c0)
    return rows.filter(lambda row: row.c0 % 4000 == 0).map(lambda row: row.c1)


def make():
    for query in joined, ordered:
        query().map(seen).cache(checkpoint=query.__name__).count()
        os.remove(Path(query.__name__, "part-00001"))
    os.remove("seen")
