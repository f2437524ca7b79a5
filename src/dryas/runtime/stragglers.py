"""When a slow task earns a duplicate. As in Dryad, only once its stage is half done."""

import statistics

LEAST_SECONDS = 10.0
WATCH_SECONDS = 0.25


class Pace:
    def __init__(self) -> None:
        self._seconds: list[float] = []  # a partition's, in each finished task

    def add(self, partitions: int, seconds: float) -> None:
        self._seconds.append(seconds / max(1, partitions))

    def is_slow(self, partitions: int, seconds: float) -> bool:
        usual = statistics.median(self._seconds or [0]) if seconds > LEAST_SECONDS else seconds
        return seconds > max(LEAST_SECONDS, 2 * usual * partitions)
