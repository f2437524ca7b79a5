"""Reads lines of ids. A kernel takes those of plain numbers, and Arrow all others."""

import codecs
import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

import numpy as np

from dryas.apps.ranking.readers import edges
from dryas.apps.ranking.readers.comments import CELL_ERRORS, is_comment, warn_of_marked_edges
from dryas.apps.ranking.readers.description import GraphFile, warn_of_thousands
from dryas.apps.ranking.readers.edges import NO_WEIGHTS, BadEdgeError, Edges
from dryas.columns.arrow import encoded, pa, pc, scalar, text_of, to_numpy
from dryas.errors import InputError
from dryas.formats.files import Piece
from dryas.formats.text import long_line, open_piece, open_text, read_blocks
from dryas.kernels.graphs import scan_integers

BLOCK_BYTES = 20 << 20
LONGEST_LINE = 256 << 20  # bytes; some 30 million neighbours


def read_edges(file: GraphFile, piece: Piece, *, weighted: bool) -> Iterator[Edges]:
    has_weights = weighted and file.width > 2 and file.format != "adjacency"
    for index, block in enumerate(_blocks(piece, file.encoding)):
        if file.skip and not (index or piece.start):
            block = b"\n" * file.skip + b"".join(block.splitlines(keepends=True)[file.skip :])
        try:
            yield _parse(file, block, weighted=has_weights)
        except BadEdgeError as error:
            earlier = chain(
                _blocks(Piece(file.path, 0, piece.start), file.encoding) if piece.start else (),
                islice(_blocks(piece, file.encoding), index),
            )
            above = sum(len(each.splitlines()) for each in earlier)
            line = above + _line_of(file, block, error.row)
            raise InputError(f"{file.path}, line {line}: {error}") from None
        except UnicodeDecodeError:
            with open_text(piece, file.encoding, newline=None) as text:
                while text.read(BLOCK_BYTES):  # which raises, with the line
                    pass


def _blocks(piece: Piece, encoding: str) -> Iterator[bytes]:
    """Whole lines in UTF-8, the last with a line end too."""
    if not codecs.lookup(encoding).name.startswith("utf-8"):
        for lines in read_blocks(piece, encoding, BLOCK_BYTES, LONGEST_LINE):
            yield (lines.removesuffix("\n") + "\n").encode()
        return
    mark = b"" if piece.start else codecs.BOM_UTF8
    with open_piece(piece) as file:
        while block := file.read(BLOCK_BYTES):
            while not block.endswith(b"\n"):
                rest = file.readline(LONGEST_LINE + 2)
                if len(rest) > LONGEST_LINE + 1 and b"\r" not in rest:
                    raise long_line(piece.path, encoding, LONGEST_LINE)
                block += rest or b"\n"
            yield block.removeprefix(mark)
            mark = b""


def _line_of(file: GraphFile, block: bytes, row: int) -> int:
    lines = (line.decode().strip() for line in block.splitlines())
    marked = file.marks_are_nodes
    numbers = (n for n, line in enumerate(lines, 1) if line and not is_comment(line, marked))
    return next(islice(numbers, row, None))


def _parse(file: GraphFile, block: bytes, *, weighted: bool) -> Edges:
    is_adjacency, names, weights = file.format == "adjacency", None, NO_WEIGHTS
    wanted = 2**31 if is_adjacency else 2 + weighted
    if file.has_dicts:
        block = _with_weights_for_dicts(block, weighted=weighted)
    worked = not file.marks_are_nodes and (file.delimiter != "\t" or b" " not in block)
    if b"#" in block and any(each.encode() in block for each in CELL_ERRORS):
        worked = False  # the kernel would pass over them as comments, without a word
    if worked:
        ids, widths, worked = scan_integers(np.frombuffer(block, np.uint8), wanted)
    if not worked:
        rows = _split(file, block)
        widths = to_numpy(pc.list_value_length(rows))
    if not is_adjacency:
        _check_widths(file, widths, wanted)
    if not worked:
        fields = rows if is_adjacency else pc.list_slice(rows, 0, 2)
        ids, names = edges.numbered(fields.flatten())
        if weighted:
            weights = _weights(file, pc.list_element(rows, 2))
    elif weighted:
        ids, weights = ids.reshape(-1, 3)[:, :2], ids[2::3].astype(np.float64)
    ids = edges.narrowed(ids)
    if is_adjacency:
        starts = np.cumsum(widths) - widths
        ends = np.column_stack([ids[starts].repeat(widths - 1), np.delete(ids, starts)])
        return Edges(ends, lone=ids[starts[widths == 1]], names=names)
    if file.format == "mtx":
        _check_positions(file, ids.reshape(-1, 2), names)
        return _without_zeros(file, block, Edges(ids.reshape(-1, 2), weights))
    return Edges(ids.reshape(-1, 2), weights, names=names)


def _weights(file: GraphFile, cells: Any) -> Any:
    if len(with_commas := cells.filter(pc.match_substring(cells, ","))):
        warn_of_thousands(file.path, with_commas[:1000].to_pylist())
        cells = pc.replace_substring(cells, ",", ".")
    return edges.as_weights(cells)


def _without_zeros(file: GraphFile, block: bytes, entries: Edges) -> Edges:
    """A matrix's values are parsed only as weights, so its zeros are found in the text."""
    zero = rf"([ \t]+[-+]?(0+[.,]?|[.,]0)0*([eEdD][-+]?\d+)?){{{file.width - 2}}}[ \t]*"
    text = _as_one_cell(block)
    if file.width == 2 or not pc.match_substring_regex(text, rf"{zero}[\r\n]")[0].as_py():
        return entries
    lines = pc.binary_join(_split(file, block), scalar(" "))
    kept = ~to_numpy(pc.match_substring_regex(lines, f"{zero}$"))
    weights = entries.weights[kept] if len(entries.weights) else NO_WEIGHTS
    return Edges(entries.ends[kept], weights, zeros=int(len(kept) - kept.sum()))


def _with_weights_for_dicts(block: bytes, *, weighted: bool) -> bytes:
    """NetworkX gives an edge without a weight 1."""
    text = _as_one_cell(block)
    if weighted:
        weight = r"\{[^\r\n]*?['\"]weight['\"]: ?(?:np\.\w+\()?([^,)}]*)[^\r\n]*\}"
        text = pc.replace_substring_regex(text, weight, r"\1")
    return bytes(pc.replace_substring_regex(text, r"\{(['\"][^\r\n]*)?\}", "1")[0].as_py())


def _as_one_cell(block: bytes) -> Any:
    return text_of(np.array([0, len(block)]), block).view(pa.large_binary())


def _split(file: GraphFile, block: bytes) -> Any:
    """The fields of each line that is neither blank nor a comment."""
    text = encoded([block.decode().replace("\r", "\n")])
    lines = pc.utf8_trim_whitespace(pc.split_pattern(text, "\n").flatten())
    if file.format == "edges" and not file.marks_are_nodes and (b"#" in block or b"%" in block):
        marked = lines.filter(pc.match_substring_regex(lines, r"^[#%]\S"))
        warn_of_marked_edges(file, marked.to_pylist())
    kept = r"^([^#%]|.\S)" if file.marks_are_nodes else "^[^#%]"
    lines = lines.filter(pc.match_substring_regex(lines, kept))
    if file.format == "adjacency":
        lines = pc.replace_substring_regex(lines, r"^(\S+):(\s|$)", "\\1\t")
        between = {" ": r"[\s,]+", "\t": r" *\t\s*"}.get(file.delimiter, r"\s*[,;|\t][\s,;|]*")
        return pc.split_pattern_regex(pc.replace_substring_regex(lines, f"{between}$", ""), between)
    if file.delimiter not in " \t":
        return pc.split_pattern(lines, file.delimiter)
    if file.delimiter != "\t":
        return pc.ascii_split_whitespace(lines)
    if b" \t" in block or b"\t " in block or b"\t\t" in block:
        return pc.split_pattern_regex(lines, r" *\t\s*")
    return pc.split_pattern(lines, "\t")


def _check_widths(file: GraphFile, widths: Any, fewest: int) -> None:
    is_bad = widths < fewest
    if file.is_strict:
        is_bad |= widths != file.width
    if is_bad.any():
        row = int(is_bad.argmax())
        remedy = ", or pass --format adjacency if it lists neighbours" * (file.format != "mtx")
        remedy = ", or save it with tabs if names hold spaces" if file.has_dicts else remedy
        raise BadEdgeError(
            f"this line has {widths[row]} field{'s' * int(widths[row] != 1)}, but an edge has "
            f"{max(file.width, fewest)}; correct it{remedy}",
            row,
        )


def _check_positions(file: GraphFile, ends: Any, names: list[str] | None) -> None:
    if names is None:
        is_bad = (ends < 1) | (ends > file.nodes)
    else:
        is_bad = ~np.array([bool(re.fullmatch("[1-9][0-9]{0,17}", name)) for name in names])[ends]
    if is_bad.any():
        problem = f"a row and a column are whole numbers from 1 to {file.nodes:,}; correct the line"
        raise BadEdgeError(problem, int(is_bad.any(axis=1).argmax()))
