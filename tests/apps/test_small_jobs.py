"""A small job waits for no library that it can do without."""

import pyarrow as pa
import pyarrow.parquet as pq

from tests.programs import python

JOBS = """
    import sys
    import numpy as np
    from dryas import apps, read_csv, read_fasta

    apps.pagerank("named.txt", output="ranks.csv")
    apps.pagerank("named.csv", weighted=True)
    apps.pagerank(np.array([[0, 1], [1, 2], [2, 0]]))
    apps.kmeans("points.csv", 2, table="table.csv")
    apps.kmeans("points.parquet", 2)
    apps.align("two.fa", output="distances.csv")
    apps.matmul([[1]], [[1]])
    read_csv("named.csv").filter(lambda row: row.weight > 1).write_csv("heavy.csv")
    read_fasta("two.fa").count()
    print({"numba", "pandas", "scipy", "rich"} & set(sys.modules))
"""


def test_small_jobs_load_nothing_heavy_once_their_kernels_are_on_disk(write, tmp_path):
    write("a b\nb c\n", "named.txt")
    write("source,target,weight\na,b,0.5\nb,c,2\n", "named.csv")
    write("x,y\n0,1\n1,1\n8,9\n", "points.csv")
    write(">a\nACGTACGT\n>b\nACGTTCGT\n", "two.fa")
    pq.write_table(pa.table({"x": [0, 1, 8], "y": [1.0, 1.0, 9.0]}), tmp_path / "points.parquet")
    python(JOBS, cwd=tmp_path, DRYAS_ENGINE="serial")  # which may compile
    assert python(JOBS, cwd=tmp_path, DRYAS_ENGINE="serial") == "set()\n"
