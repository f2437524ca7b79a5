"""Whole commands, from file to file, against the scripts that a user would otherwise write."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv

from benchmarks.pagerank import EDGES_A_NODE, write_rmat
from benchmarks.timing import print_header, print_lead, print_row, race
from benchmarks.workloads import ROUNDS, SHAPES, gaussian_points, real_sequences

SCRIPTS = Path(__file__).with_name("scripts")
COLUMNS = "command", "job", "dryas", "the scripts", "lead", "peak memory", "the quickest script's"
# A child's peak starts from its parent's, so the parent is a small process of its own.
PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


class Job(NamedTuple):
    title: str
    ours: str  # the command and its arguments, of which the last is its output
    scripts: dict[str, str]  # the same for each script, by the libraries that it uses
    agree: Callable[[Path, Path], bool]


def write_points(path, n, d, k):
    columns = {f"x{j}": x.round(4) for j, x in enumerate(gaussian_points(n, d, k, np.float64).T)}
    pyarrow.csv.write_csv(pa.table(columns), path)


def write_sequences(path, count):
    sequences = real_sequences("Alu*.fa", count)
    path.write_text("".join(f">{i}\n{each}\n" for i, each in enumerate(sequences)))


def same_labels(ours, theirs):
    return np.mean(np.loadtxt(ours) == np.loadtxt(theirs)) > 0.999


def same_distances(ours, theirs):
    """Of alignments with the same score, each may choose another."""
    return np.abs(np.load(ours) - np.load(theirs)).mean() < 0.005


def same_ranks(ours, theirs):
    ranks = (pyarrow.csv.read_csv(each).sort_by("node")["rank"] for each in (ours, theirs))
    return np.allclose(*ranks, rtol=1e-4, atol=0)


def kmeans(folder):
    n, d, k = SHAPES["middle"]
    write_points(folder / "points.csv", n, d, k)
    return Job(
        f"{n:,} × {d} in CSV, k = {k}, to labels",
        f"kmeans points.csv -k {k} --init first --max-iter {ROUNDS} --tol 0 --labels ours.txt",
        {"PyArrow and intelex": f"kmeans.py points.csv {k} {ROUNDS} theirs.txt"},
        same_labels,
    )


def align(folder):
    write_sequences(folder / "alu.fa", 400)
    scripts = {"parasail": "align.py alu.fa theirs.npy"}
    return Job("400 Alu, to a matrix", "align alu.fa -o ours.npy", scripts, same_distances)


def pagerank(folder):
    write_rmat(folder / "edges.txt", EDGES_A_NODE << 20, 20)
    return Job(
        "8M edges, 20 rounds, to CSV",
        "pagerank edges.txt --iterations 20 -o ours.csv",
        {"PyArrow and SciPy": "pagerank.py edges.txt 20 theirs.csv"},
        same_ranks,
    )


def matmul(folder, side=4000):
    for name, matrix in zip("ab", np.random.default_rng(0).random((2, side, side)), strict=True):
        np.save(folder / name, matrix)
    return Job(
        f"{side:,}², in `.npy`",
        "matmul a.npy b.npy -o ours.npy",
        {"NumPy": "matmul.py a.npy b.npy theirs.npy"},
        lambda ours, theirs: np.allclose(np.load(ours), np.load(theirs)),
    )


def run(folder, command, **settings):
    """It gives the output, and leaves none of an earlier run for the command to replace."""
    (output := folder / command[-1]).unlink(missing_ok=True)
    subprocess.run(command, cwd=folder, env=os.environ | settings, check=True, capture_output=True)
    return output


def peak_memory(folder, command):
    """Of its largest process."""
    kilobytes = subprocess.check_output([sys.executable, "-c", PEAK, *command], cwd=folder)
    return f"{int(kilobytes) / 1000:.0f} MB"


def command_of(job):
    return [sys.executable, "-m", "dryas", *job.ours.split()]


def compare(folder, job):
    """The cells of its row, and the lead."""
    commands = {"dryas": command_of(job)}
    for name, words in job.scripts.items():
        script, *arguments = words.split()
        commands[name] = [sys.executable, SCRIPTS / script, *arguments]
    times = race({name: partial(run, folder, each) for name, each in commands.items()}, job.agree)
    own, quickest = times.pop("dryas"), min(times, key=times.get)
    lead = times[quickest].median / own.median
    scripts = "; ".join(f"{timing} with {name}" for name, timing in times.items())
    peaks = (peak_memory(folder, commands[name]) for name in ("dryas", quickest))
    return (f"`{job.ours.split()[0]}`", job.title, own, scripts, f"{lead:.2f}×", *peaks), lead


WORK = {job.__name__: job for job in (kmeans, align, pagerank, matmul)}

if __name__ == "__main__":
    print_header(*COLUMNS)
    leads = []
    for name in sys.argv[1:] or WORK:
        with tempfile.TemporaryDirectory() as folder:
            cells, lead = compare(Path(folder), WORK[name](Path(folder)))
        print_row(*cells)
        leads.append(lead)
    print_lead(
        "whole commands, from file to file", "scripts with intelex, parasail, SciPy, NumPy", *leads
    )
