"""What the applications' files and pictures have in common."""

import io
import os
from collections.abc import Callable, Collection
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TextIO, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dryas.errors import InputError
from dryas.formats.compression import check_output_name, open_output, split_name
from dryas.formats.files import MOST_PARTITIONS

Output: TypeAlias = str | os.PathLike[str] | None

_PICTURES = ".png", ".svg", ".pdf", ".jpg", ".jpeg"
_ROWS_A_PARTITION = 1 << 15


def path_of(output: Output, suffixes: Collection[str] = ()) -> Path | None:
    """Given `suffixes`, it must have one of them, which for text may be under a compression's."""
    if output is None:
        return None
    suffix, _ = split_name(path := Path(output).expanduser())
    check_output_name(path, is_text=suffix not in (".npy", ".parquet", *_PICTURES))
    if suffixes and suffix not in suffixes:
        raise InputError(f"cannot write {path}; end its name in {' or '.join(suffixes)}")
    return path


def plot_path(plot: Output) -> Path | None:
    path = path_of(plot, _PICTURES)
    if path and find_spec("matplotlib") is None:
        raise InputError("a plot needs Matplotlib; run: pip install matplotlib")
    return path


def partitions_for_rows(count: int) -> int:
    """To write them. By default a short source has a partition for each row."""
    return min(1 + count // _ROWS_A_PARTITION, MOST_PARTITIONS)


def save_table(
    path: Path, draft: Path, array: NDArray[Any], print_rows: Callable[[TextIO, str], None]
) -> None:
    """The array itself, or else `print_rows(file, delimiter)`, as the suffix of `path` says."""
    with open_output(draft, path) as binary:
        if (suffix := split_name(path)[0]) == ".npy":
            np.save(binary, array)
        else:
            with io.TextIOWrapper(binary, "utf-8", newline="") as file:
                print_rows(file, {".csv": ",", ".tsv": "\t"}.get(suffix, " "))
