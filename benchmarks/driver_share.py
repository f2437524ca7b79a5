"""The driver's part in converting a CSV to a Parquet folder, with Dask in other processes."""

import os
import socket
import struct
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.dataset

import dryas
from benchmarks.timing import print_header, print_row

SIZE, ROWS = 500_000_000, 100_000  # bytes of the input; rows that are made at a time
NOTES = {"no quotes": "plain", "quoted line breaks": 'a "b",\nc\n'}


def write_input(path, note):
    """Returns the number of rows."""
    random, rows = np.random.default_rng(0), 0
    quoting = "needed" if '"' in note else "none"
    with open(path, "wb") as file:
        while file.tell() < SIZE:
            columns = {"id": np.arange(rows, rows + ROWS), "note": [note] * ROWS}
            columns |= {name: random.random(ROWS).round(9) for name in "xyz"}
            options = pyarrow.csv.WriteOptions(include_header=not rows, quoting_style=quoting)
            pyarrow.csv.write_csv(pa.table(columns), file, options)
            rows += ROWS
    return rows


def file_bytes():
    """All that passed through `read` and `write`, which leaves out `recv` and `send`."""
    counts = dict(line.split(": ") for line in Path("/proc/self/io").read_text().splitlines())
    return int(counts["rchar"]) + int(counts["wchar"])


def socket_bytes():
    """Sent and received on each open TCP connection, by the kernel's count. Dask keeps its own."""
    counts = {}
    for name in os.listdir("/proc/self/fd"):
        with suppress(OSError), socket.fromfd(int(name), socket.AF_INET, socket.SOCK_STREAM) as end:
            info = end.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 136)
            counts[os.fstat(end.fileno()).st_ino] = sum(struct.unpack_from("QQ", info, 120))
    return counts


def measure(source, output):
    files, sockets = file_bytes(), socket_bytes()
    start, cpu = time.perf_counter(), time.process_time()
    dryas.read_csv(source).write_parquet(output)
    seconds, cpu = time.perf_counter() - start, time.process_time() - cpu
    sent = sum(count - sockets.get(each, 0) for each, count in socket_bytes().items())
    return file_bytes() - files, sent, seconds, cpu


if __name__ == "__main__":
    print_header("input", "driver's files", "its sockets", "of the input", "time", "of a core")
    with tempfile.TemporaryDirectory() as folder, dryas.engine("dask"):
        source, output = Path(folder, "input.csv"), Path(folder, "output")
        source.write_text("a,b\n1,x\n")
        dryas.read_csv(source).write_parquet(output)  # so that no import counts as input
        for name, note in NOTES.items():
            rows, size = write_input(source, note), source.stat().st_size
            time.sleep(0.1)  # a file that was only just written is sampled twice
            files, sockets, seconds, cpu = measure(source, output)
            if pyarrow.dataset.dataset(output).count_rows() != rows:
                raise SystemExit("rows were lost")
            print_row(
                f"{size / 1e6:.0f} MB, {name}",
                *(f"{each / 1e6:.1f} MB" for each in (files, sockets)),
                f"{(files + sockets) / size:.1%}",
                f"{seconds:.1f} s",
                f"{cpu / seconds:.1%} ({cpu:.2f} s)",
            )
