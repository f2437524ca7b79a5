"""The three files of `cluster`: its members, its centroids, and the reads by cluster and file."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import IO, TYPE_CHECKING

import numpy as np

from dryas.apps.alignment.tables import as_text, cells, print_columns, print_header, print_rows
from dryas.apps.centroids.abundance import without_size
from dryas.apps.outputs import Output, path_of
from dryas.columns.arrow import encoded, to_arrow
from dryas.formats.compression import open_output, split_name
from dryas.formats.names import each_once
from dryas.system.atomic import replacing

if TYPE_CHECKING:
    from dryas.apps.centroids.cluster import ClusterResult

_TABLES = {".csv": ",", ".tsv": "\t"}
_FASTA = ".fa", ".fasta", ".fna", ".faa", ".fas"


def paths_of(members: Output, centroids: Output, counts: Output) -> list[Path | None]:
    return [path_of(members, _TABLES), path_of(centroids, _FASTA), path_of(counts, _TABLES)]


def write(result: "ClusterResult", sequences: list[str], named: list[Path | None]) -> None:
    """All of them appear, or none."""
    members, centroids, _ = named
    paths = [path for path in named if path is not None]
    with replacing(paths) as drafts:
        for path, draft in zip(paths, drafts, strict=True):
            with open_output(draft, path) as file:
                if path == centroids:
                    _print_centroids(file, result, sequences)
                else:
                    printer = print_members if path == members else _print_counts
                    printer(file, result, _TABLES[split_name(path)[0]])


def print_members(file: IO[bytes], result: "ClusterResult", separator: str) -> None:
    print_header(file, ["id", "cluster", "centroid", "distance", "strand"], separator)
    ids = encoded(cells(result.ids, separator))
    centroids = ids.take(to_arrow(result.centroids[result.clusters]))
    columns = [
        as_text(result.clusters),
        centroids,
        *map(as_text, (result.distances, result.strands)),
    ]
    print_columns(file, [ids, *columns], separator)


def _print_centroids(file: IO[bytes], result: "ClusterResult", sequences: list[str]) -> None:
    own = zip(_labels(result), result.centroids.tolist(), strict=True)
    file.writelines(f">{label}\n{sequences[position]}\n".encode() for label, position in own)


def _print_counts(file: IO[bytes], result: "ClusterResult", separator: str) -> None:
    header = each_once(["cluster", "centroid", *_samples(result.files)])
    print_header(file, cells(header, separator), separator)
    numbers, names = np.arange(len(result.centroids)), cells(_labels(result), separator)
    print_rows(file, [as_text(numbers), encoded(names)], result.counts, separator)


def _labels(result: "ClusterResult") -> list[str]:
    """Of the centroids in FASTA, where a name ends at a space and should not repeat."""
    ids = [without_size(result.ids[each]) for each in result.centroids.tolist()]
    names = each_once([name.replace(" ", "_") or "sequence" for name in ids])
    return [f"{name};size={size}" for name, size in zip(names, result.sizes.tolist(), strict=True)]


def _samples(files: Sequence[str]) -> list[str]:
    """Their names without suffixes. Those that are then alike keep the end of their paths."""
    if not files:
        return ["reads"]
    names = [(Path(path).name, split_name(Path(path))[0]) for path in files]
    stems = [name[: name.lower().rfind(suffix)] for name, suffix in names]
    uses, shared = Counter(stems), os.path.commonpath(list(map(os.path.abspath, files)))
    pairs = zip(files, stems, strict=True)
    return [stem if uses[stem] == 1 else os.path.relpath(path, shared) for path, stem in pairs]
