"""`per_worker`: something costly that each worker makes once."""

from collections.abc import Callable
from typing import TypeVar

from dryas.lambdas.capture import capture
from dryas.runtime.per_worker import PerWorker

T = TypeVar("T")


def per_worker(factory: Callable[[], T]) -> Callable[[], T]:
    """Return a function that gives `factory()`, which each process makes once, on first use.

    Use it for a model or a connection. The value never travels, so it need not pickle. The threads
    of one process share it.

    >>> squares = dryas.per_worker(lambda: [i * i for i in range(1000)])
    >>> dryas.range(4).map(lambda i: squares()[i]).collect()
    [0, 1, 4, 9]
    """
    return PerWorker(capture(factory))
