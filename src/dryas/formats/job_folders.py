"""What Spark, Hadoop and the table formats leave in a folder beside the data."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from fnmatch import fnmatchcase
from itertools import product

from dryas.errors import InputError

_BOOKKEEPING = re.compile(
    r"_(SUCCESS|temporary|(common_|spark_)?metadata|delta_log|(started|committed)_\w*\d)"
    r"|__MACOSX|.*\._COPYING_|.*_\$folder\$"
)
# The folder that marks a table's root, and the name of a file in it.
_TABLES = {
    "_delta_log": ("a Delta", ""),
    ".hoodie": ("a Hudi", ""),
    "metadata": ("an Iceberg", r"(v\d+|\d+-.+)(\.gz)?\.metadata\.json|version-hint\.text"),
}
_DATA = re.compile(r"(?!.*/_delta_log/).*\.(parquet|orc|avro)")


def is_hidden(name: str) -> bool:
    """From a folder's files. `_day=1` is no bookkeeping, but holds a column's rows."""
    is_private = name.startswith(".") or (name.startswith("_") and "=" not in name)
    return is_private or name.endswith(("._COPYING_", "_$folder$"))


def is_hidden_from(pattern: str, match: str) -> bool:
    """A wildcard passes over a leading dot, and over bookkeeping that it does not spell out."""

    def asks_for(name: str, part: str) -> bool:
        is_plain = part.startswith((".", "_")) or (name[0] != "." and name.strip("_") in part)
        return name == part or (is_plain and fnmatchcase(name, part))

    names = (name for name in match.split("/") if name[:1] == "." or _BOOKKEEPING.fullmatch(name))
    return not all(any(asks_for(name, part) for part in pattern.split("/")) for name in names)


def refuse_tables(
    files: Iterable[str], contents: Callable[[Sequence[str]], Iterable[list[str] | None]]
) -> None:
    """Only its log knows which of a table's files still count.

    `contents` gives the names in each of some folders, or None where there is no such folder.
    """
    roots: set[str] = set()
    for folder in filter(_DATA.fullmatch, files):
        while (folder := os.path.dirname(folder)) not in roots:
            roots.add(folder)
    named = (root for root in roots if root and not root.endswith(":"))  # as `https:` is not
    places = list(product(sorted(named), _TABLES))
    found = contents([os.path.join(*place) for place in places])
    for (root, mark), names in zip(places, found, strict=True):
        kind, pattern = _TABLES[mark]
        if names is not None and any(re.match(pattern, name) for name in names or [""]):
            raise InputError(
                f"{root} is {kind} table, whose files may hold removed rows; load it with its own "
                "library and use from_arrow, or pass the list of its current files"
            )
