"""The files of a run: centers, scales, labels, the input's rows with their clusters, and a plot."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, TextIO

from dryas.apps.clustering.dataset import Dataset
from dryas.apps.clustering.plots import save_plot
from dryas.apps.clustering.saved import scales_path
from dryas.apps.clustering.table import write_table
from dryas.apps.outputs import Output, path_of, plot_path, save_table
from dryas.apps.point_rows import rows_of
from dryas.errors import InputError
from dryas.formats.compression import split_name
from dryas.formats.csv_layout import Hints
from dryas.formats.files import find_files, is_paths
from dryas.formats.names import as_cell
from dryas.kernels.nearest import Floats, Labels
from dryas.system.atomic import check_writable, replacing

if TYPE_CHECKING:
    from dryas.apps.clustering.kmeans import KMeansResult

_LABELS_AT_A_TIME = 1 << 16


class Outputs:
    def __init__(
        self,
        source: Any,
        hints: Hints,
        centers: Output,
        labels: Output,
        table: Output,
        plot: Output,
    ) -> None:
        """A name that will not do is refused now, before the work."""
        self._source, self._hints = source, hints
        paths = {
            "centers": path_of(centers, (".csv", ".tsv", ".txt", ".npy")),
            "labels": path_of(labels),
            "table": path_of(table, (".csv", ".tsv", ".parquet")),
            "plot": plot_path(plot),
        }
        self._paths = {kind: path for kind, path in paths.items() if path}
        if paths["labels"] and split_name(paths["labels"])[0] in (".parquet", ".xlsx"):
            raise InputError(f"cannot write {paths['labels']}; end its name in .txt, .csv or .npy")
        if paths["centers"]:
            self._paths["scales"] = scales_path(paths["centers"])
        check_writable([*self._paths.values()], find_files(source) if is_paths(source) else [])

    def write(self, data: Dataset, result: "KMeansResult", labels: Labels) -> None:
        """`labels` are those of the points, without any dropped rows."""
        paths = dict(self._paths)
        outdated = paths.pop("scales", None) if result.scales is None else None
        with replacing([*paths.values()]) as drafts:
            for (kind, path), draft in zip(paths.items(), drafts, strict=True):
                if kind == "plot":
                    save_plot(draft, data, result.centers, labels, result.scores)
                elif kind == "table":
                    rows = rows_of(self._source, self._hints, data.points.columns.names)
                    write_table(draft, rows, data, result.centers, result.labels)
                elif kind == "labels":
                    save_table(path, draft, result.labels, partial(print_labels, result.labels))
                else:
                    array = getattr(result, kind)
                    save_table(path, draft, array, partial(print_centers, array, result.columns))
        if outdated:
            outdated.unlink(missing_ok=True)


def print_centers(centers: Floats, names: Sequence[str] | None, file: TextIO, sep: str) -> None:
    """The shortest digits that read back as the same numbers."""
    if names:
        print(*(as_cell(name, sep) for name in names), sep=sep, file=file)
    file.writelines(f"{sep.join(map(str, center))}\n" for center in centers)


def print_labels(labels: Labels, file: TextIO, sep: str) -> None:
    """One on each line, so `sep` goes unused."""
    lines = [f"{label}\n" for label in (*range(labels.max() + 1), -1)]
    for start in range(0, len(labels), _LABELS_AT_A_TIME):
        some = labels[start : start + _LABELS_AT_A_TIME].tolist()
        file.write("".join([lines[label] for label in some]))
