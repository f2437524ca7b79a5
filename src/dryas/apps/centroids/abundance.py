"""The `;size=` of a FASTA header, by which one record stands for many reads."""

import re
from itertools import zip_longest

import numpy as np
from numpy.typing import NDArray

from dryas.apps.alignment.inputs import SequenceSet
from dryas.errors import InputError

_SIZE = re.compile(r"(?:^|;)\s*size=([^;\s]*);?", re.IGNORECASE)
_WHOLE = re.compile(r"0*[1-9][0-9]{0,11}")  # so that no sum overflows


def abundances(records: SequenceSet) -> NDArray[np.int64]:
    sizes = np.ones(len(records.ids), np.int64)
    headers = zip_longest(records.ids, records.descriptions, fillvalue="")
    for position, (name, description) in enumerate(headers):
        if size := _SIZE.search(f"{name} {description}"):
            if not _WHOLE.fullmatch(size[1]):
                where = f"{records.sources[position]}, record" if records.sources else "record"
                raise InputError(
                    f"{where} {name}: a size must be a whole number from 1 to 10¹² − 1, not "
                    f"{size[1]!r}; correct it, or remove the record"
                )
            sizes[position] = int(size[1])
    return sizes


def without_size(name: str) -> str:
    return _SIZE.sub(";", name).strip(";")
