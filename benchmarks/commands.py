"""Whole commands, from file to file, against the scripts that a user would otherwise write."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from benchmarks.pagerank import EDGES_A_NODE, SCALE, write_rmat
from benchmarks.timing import print_header, print_row, race
from benchmarks.workloads import ROUNDS, SHAPES, gaussian_points, real_sequences


def kmeans(folder):
    n, d, k = SHAPES["middle"]
    columns = {f"x{j}": x.round(4) for j, x in enumerate(gaussian_points(n, d, k, np.float64).T)}
    pyarrow.csv.write_csv(pa.table(columns), folder / "points.csv")
    return (
        "1M × 16 in CSV, k = 64, to labels",
        f"points.csv -k {k} --init first --max-iter {ROUNDS} --tol 0 --labels ours.txt",
        f"points.csv {k} {ROUNDS} theirs.txt",
        lambda ours, theirs: np.mean(np.loadtxt(ours) == np.loadtxt(theirs)) > 0.999,
    )


def align(folder):
    records = (f">{i}\n{each}\n" for i, each in enumerate(real_sequences("Alu*.fa", 600)))
    (folder / "alu.fa").write_text("".join(records))
    return (
        "600 Alu, to a matrix",
        "alu.fa -o ours.npy",
        "alu.fa theirs.npy",
        lambda ours, theirs: np.abs(np.load(ours) - np.load(theirs)).mean() < 0.005,
    )


def pagerank(folder):
    def ranks(path):
        return pyarrow.csv.read_csv(path).sort_by("node")["rank"].to_numpy()

    write_rmat(folder / "edges.txt", EDGES_A_NODE << SCALE, SCALE)
    return (
        "33M edges, 20 rounds, to CSV",
        "edges.txt --iterations 20 -o ours.csv",
        "edges.txt 20 theirs.csv",
        lambda ours, theirs: np.allclose(ranks(ours), ranks(theirs), atol=0),
    )


def matmul(folder):
    for name, matrix in zip("ab", np.random.default_rng(0).random((2, 4000, 4000)), strict=True):
        np.save(folder / name, matrix)
    return (
        "4,000², in `.npy`",
        "a.npy b.npy -o ours.npy",
        "a.npy b.npy theirs.npy",
        lambda ours, theirs: np.allclose(np.load(ours), np.load(theirs)),
    )


def run(folder, program, arguments):
    """The last argument is the output."""
    words = arguments.split()
    subprocess.run([sys.executable, *program, *words], cwd=folder, check=True, capture_output=True)
    return folder / words[-1]


WORK = {job.__name__: job for job in (kmeans, align, pagerank, matmul)}

if __name__ == "__main__":
    print_header("command", "job", "dryas", "the script", "lead")
    for name in sys.argv[1:] or WORK:
        with tempfile.TemporaryDirectory() as folder:
            title, ours, theirs, agree = WORK[name](Path(folder))
            script = Path(__file__).with_name("scripts") / f"{name}.py"
            contenders = {
                "dryas": partial(run, Path(folder), ["-m", "dryas", name], ours),
                "script": partial(run, Path(folder), [script], theirs),
            }
            times = race(contenders, agree, rest=0)
        lead = times["script"].median / times["dryas"].median
        print_row(f"`{name}`", title, *times.values(), f"{lead:.1f}×")
