"""`embed`: checks the request, draws the sample, runs a method, and writes the map."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray

from dryas.apps.alignment.inputs import are_files
from dryas.apps.dots import Groups
from dryas.apps.embedding import colouring, gtm, inputs, mds, outputs
from dryas.apps.embedding.inputs import Kind
from dryas.apps.options import check_whole, column_names, draw_sample
from dryas.apps.outputs import Output, path_of, plot_path, save_table
from dryas.apps.point_columns import Choice
from dryas.errors import InputError
from dryas.formats.csv_layout import Hints
from dryas.formats.files import find_files
from dryas.formats.stamps import require_unchanged, stamped_now
from dryas.system.atomic import check_writable, replacing

_USUAL_SAMPLE = {"mds": 1000, "gtm": 5000}
_LARGEST_SAMPLE = {"mds": 20_000, "gtm": 10_000_000}


@dataclass(frozen=True, eq=False)
class EmbedResult:
    """What `embed` returns.

    Attributes:
        ids: Each item's id, in input order. A row without a name has its position from 0.
        coordinates: The map, as an array of shape (items, dims).
        stress: For "mds", the normalized stress over each item's distances to the sample.
        likelihood: For "gtm", the mean log-likelihood of an item.
        history: That score over the sample, at the start of each round.
        rounds: The number of rounds that the fit took.
        converged: Whether the fit came to rest before the round limit.
        sample: The positions of the items that were fitted.
        sources: For each item, the position of its file in `files`.
        files: The input files.
        kind: Whether the input was read as "points", "distances" or "sequences".
        left_out: The columns that hold no coordinates.
    """

    ids: list[str]
    coordinates: NDArray[np.float64]
    stress: float | None
    likelihood: float | None
    history: list[float]
    rounds: int
    converged: bool
    sample: NDArray[np.intp]
    sources: NDArray[np.intp]
    files: list[str]
    kind: Kind
    left_out: tuple[str, ...]


def embed(
    items: Any,
    *,
    method: Literal["mds", "gtm"] = "mds",
    sample: int | None = None,
    dims: int = 2,
    seed: int = 0,
    init: Any = None,
    kind: Kind | None = None,
    measure: str | None = None,
    strand: str | None = None,
    columns: Sequence[str] | str | None = None,
    header: bool | None = None,
    delimiter: str | None = None,
    encoding: str = "utf-8",
    output: Output = None,
    plot: Output = None,
    color: Any = None,
) -> EmbedResult:
    """Map items to 2 or 3 dimensions: fit a random sample, and place the others among it.

    Args:
        items: Points, as for `kmeans`. For "mds" they may also be a matrix of distances such as
            `align` gives, or sequences, which are aligned against the sample only.
        method: "mds" for multidimensional scaling, or "gtm" for generative topographic mapping.
        sample: How many items to fit. By default it is 1,000, or 5,000 for "gtm".
        dims: The map's dimensions, 2 or 3.
        seed: The seed by which the sample is drawn.
        init: Coordinates for each item, from which "mds" starts.
        kind: "points", "distances" or "sequences", for input that could be more than one of them.
        measure: The distance between sequences, as for `align`.
        strand: "forward" or "both", as for `align`.
        columns: The points' coordinates, as names or positions from 1.
        header: Whether the first row of text has names. By default dryas finds out.
        delimiter: The character between the columns of text. By default dryas finds it.
        encoding: The encoding of text files.
        output: A file for the coordinates: `.csv`, `.tsv` or `.npy`.
        plot: A file for a picture of the map.
        color: What colours the picture: a column, a file of labels, a label for each item, or a
            dict from ids to labels. By default each input file has a colour.

    >>> dryas.apps.embed([[0, 0, 0], [3, 0, 0], [0, 4, 0]]).stress < 1e-9
    True
    """
    name = str(method).lower()
    _check_options(name, sample, dims, seed, kind)
    hints = Hints(header, delimiter=delimiter, encoding=encoding)
    kind = kind or inputs.kind_of(items, hints)
    _check_fit(name, kind, init, measure, strand, columns)
    files = find_files(items) if are_files(items) else []
    table, picture = path_of(output, (".csv", ".tsv", ".npy")), plot_path(plot)
    paths = [path for path in (table, picture) if path is not None]
    if color is not None and picture is None:
        raise InputError("color is for the picture; add --plot")
    label_file = colouring.file_and_column(color)
    check_writable(paths, [*files, *(label_file or ())[:1]])

    colours, choice = None, Choice(column_names(columns))
    if isinstance(color, str) and not label_file:
        if kind != "points":
            raise InputError(f"there is no file {color!r}, and {kind} have no columns to colour by")
        colours = colouring.of_column(items, color, hints).colouring()
        choice = choice._replace(apart=color if isinstance(colours, Groups) else None)

    draw = partial(_draw, name, sample or _USUAL_SAMPLE[name], seed)
    as_found = stamped_now(files)  # a matrix is mapped, and is read until the end
    if kind == "points":
        loaded = inputs.of_points(items, draw, choice, hints)
    elif kind == "distances":
        loaded = inputs.of_distances(items, draw, hints)
    else:
        loaded = inputs.of_sequences(items, draw, measure, strand)
    if label_file:
        colours = colouring.of_file(*label_file, loaded.ids, encoding).colouring()
    elif color is not None and colours is None:
        colours = colouring.of_values(color, loaded.ids).colouring()
    if name == "gtm":
        fitted = gtm.fit_and_place(loaded, dims)
    else:
        start = _start(init, len(loaded.ids), dims)
        fitted = mds.scale(loaded, dims, start, are_points=kind == "points")
    require_unchanged(as_found if kind == "distances" else ())
    if not np.isfinite(fitted.score):
        raise InputError("some items lie too far from the others to map; rescale or remove them")

    sources = np.array(loaded.sources or [0] * len(loaded.ids), np.intp)
    with replacing(paths) as drafts:
        if table is not None:
            print_rows = partial(outputs.print_table, loaded.ids, fitted.coordinates)
            save_table(table, drafts[0], fitted.coordinates, print_rows)
        if picture is not None:
            title = f"{name.upper()} of {len(loaded.ids):,} items, fitted on {len(loaded.sample):,}"
            has_key = colours is not None or len(files) > 1
            colours = colours or colouring.by_file(files or [""], sources)
            outputs.save_plot(drafts[-1], fitted.coordinates, colours, has_key, title)
    return EmbedResult(
        loaded.ids,
        fitted.coordinates,
        stress=fitted.score if name == "mds" else None,
        likelihood=fitted.score if name == "gtm" else None,
        history=fitted.history,
        rounds=len(fitted.history),
        converged=fitted.converged,
        sample=loaded.sample,
        sources=sources,
        files=files,
        kind=kind,
        left_out=loaded.left_out,
    )


def _check_options(method: str, sample: Any, dims: Any, seed: Any, kind: Any) -> None:
    if method not in _USUAL_SAMPLE:
        raise InputError(f"method must be mds or gtm, not {method!r}")
    if kind not in (None, *get_args(Kind)):
        raise InputError(f"kind must be points, distances or sequences, not {kind!r}")
    check_whole("dims", dims, 2, 3)
    if sample is not None:
        check_whole("sample", sample, 4)
    check_whole("seed", seed, 0)


def _check_fit(method: str, kind: Kind, init: Any, measure: Any, strand: Any, columns: Any) -> None:
    if method == "gtm" and (kind != "points" or init is not None):
        given = kind if init is None else "a start"
        raise InputError(f"gtm takes points only, and not {given}; use mds")
    for name, value in ("measure", measure), ("strand", strand):
        if value is not None and kind != "sequences":
            raise InputError(f"a {name} is for sequences, and these are {kind}; leave it out")
    if measure is not None and measure.strip().lower() == "score":
        raise InputError("a map needs distances, and a score is none; choose another measure")
    if columns is not None and kind != "points":
        raise InputError(f"columns are for points, and these are {kind}; leave them out")


def _draw(method: str, size: int, seed: int, count: int) -> NDArray[np.intp]:
    if not count:
        raise InputError("there is nothing to map; give at least one item")
    if min(size, count) > (most := _LARGEST_SAMPLE[method]):
        raise InputError(f"{method} takes a sample of at most {most:,}; lower it")
    return draw_sample(count, size, seed)


def _start(init: Any, count: int, dims: int) -> NDArray[np.float64] | None:
    if init is None:
        return None
    start = np.asarray(init, np.float64)
    if start.shape != (count, dims) or not np.isfinite(start).all():
        raise InputError(f"init must be finite and of shape {count, dims}, not {start.shape}")
    return start
