"""Writes centers and labels, and refuses beforehand what could not be written."""

from collections.abc import Sequence
from pathlib import Path
from typing import TextIO

import numpy as np

from dryas.errors import InputError
from dryas.formats.names import as_cell, as_plain_text
from dryas.kernels.nearest import Floats, Labels
from dryas.system.atomic import check_writable

_DELIMITERS = {".csv": ",", ".tsv": "\t", ".txt": " "}
_LABELS_AT_A_TIME = 1 << 16


def check_outputs(centers: Path | None, paths: Sequence[Path], inputs: Sequence[str]) -> None:
    if centers is not None and centers.suffix.lower() not in (*_DELIMITERS, ".npy"):
        raise InputError(f"cannot write centers to {centers}; end its name in .csv, .tsv or .npy")
    check_writable(paths, inputs)
    for path in paths:
        if path.suffix.lower() in (".gz", ".parquet", ".xlsx"):
            raise InputError(f"cannot write {path}; end its name in .txt, .csv or .npy")


def save_centers(path: Path, centers: Floats, names: Sequence[str] | None) -> None:
    if path.suffix.lower() == ".npy":
        _save_array(path, centers)
    else:
        with path.open("w", encoding="utf-8", newline="") as file:
            print_centers(file, centers, names, _DELIMITERS[path.suffix.lower()])


def print_centers(
    file: TextIO, centers: Floats, names: Sequence[str] | None, delimiter: str = ","
) -> None:
    """The shortest digits that read back as the same numbers."""
    if names:
        print(*(as_cell(as_plain_text(n), delimiter) for n in names), sep=delimiter, file=file)
    file.writelines(f"{delimiter.join(map(str, center))}\n" for center in centers)


def save_labels(path: Path, labels: Labels) -> None:
    if path.suffix.lower() == ".npy":
        _save_array(path, labels)
        return
    lines = [f"{label}\n" for label in range(labels.max() + 1)]
    with path.open("w", encoding="ascii") as file:
        for start in range(0, len(labels), _LABELS_AT_A_TIME):
            some = labels[start : start + _LABELS_AT_A_TIME].tolist()
            file.write("".join([lines[label] for label in some]))


def _save_array(path: Path, array: Floats) -> None:
    with path.open("wb") as file:  # given a name, NumPy might add to it
        np.save(file, array)
