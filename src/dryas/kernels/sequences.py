"""Many sequences in two arrays, as the kernels take them."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

PADDING = 0  # the code that lies beyond a sequence's ends; no alignment gains by it
SPARE_CODES = 16  # after the last sequence, for kernels that read whole words


class Sequences(NamedTuple):
    """Sequence i is `codes[starts[i] : starts[i + 1]]`."""

    codes: NDArray[np.uint8]
    starts: NDArray[np.int64]

    @classmethod
    def of(cls, encoded: Sequence[bytes]) -> Self:
        codes = np.frombuffer(b"".join([*encoded, bytes(SPARE_CODES)]), np.uint8)
        return cls(codes, np.cumsum([0, *map(len, encoded)]))

    @property
    def lengths(self) -> NDArray[np.int64]:
        return self.starts[1:] - self.starts[:-1]

    @property
    def letters(self) -> int:
        return int(self.starts[-1])

    def lengths_at(self, numbers: NDArray[np.intp]) -> NDArray[np.int64]:
        return self.starts[numbers + 1] - self.starts[numbers]

    def at(self, number: int) -> NDArray[np.uint8]:
        return self.codes[self.starts[number] : self.starts[number + 1]]
