"""What a child process must copy from its parent for a user's function to run alike there."""

import os
import sys
from typing import NamedTuple

from dryas.system.blas import SINGLE_THREADED_ENVIRONMENT


class Surroundings(NamedTuple):
    """Any of it may change after the child has started."""

    import_path: list[str]
    arguments: list[str]
    folder: str
    environment: dict[str, str]

    @staticmethod
    def here() -> "Surroundings":
        return Surroundings(
            list(sys.path),
            list(sys.argv),
            os.getcwd(),
            {**os.environ, **SINGLE_THREADED_ENVIRONMENT},
        )

    def adopt(self) -> None:
        sys.path[:], sys.argv[:] = self.import_path, self.arguments
        os.chdir(self.folder)
        os.environ.clear()
        os.environ.update(self.environment)
