"""The `mpi` engine's own code on any number of ranks, all in this process, with its mail counted.

    with dryas.engine("ranks", ranks=1000) as engine:
        ...
        counts = engine.counted()

Only `Post` is replaced. The other ranks take turns whenever rank 0 looks for mail. Messages pass by
reference, and an array outside the pickle counts by its size, untouched. Ranks really spill, so a
job on stand-in data needs a `memory` under which a rank's share of that would fit twice over.
"""

import pickle
import threading
import time
from collections import Counter, deque
from contextlib import contextmanager
from dataclasses import dataclass, field

from dryas.engines.mpi import MpiEngine
from dryas.engines.mpi.messages import Piece, Task
from dryas.engines.mpi.rank import Rank
from dryas.engines.mpi.server import Server
from dryas.engines.mpi.stage import DISPATCHER
from dryas.engines.mpi.world import World
from dryas.system.memory import default_limit


@dataclass
class Counts:
    """Rank 0 is a worker too. Its tasks, and its part in moving partitions, are counted apart."""

    driver_bytes: int = 0  # that rank 0 has sent and received, as the driver
    driver_messages: int = 0
    driver_seconds: float = 0  # of CPU, the planner's and the caller's too
    worker_bytes: int = 0  # that it has sent and received, as a worker
    worker_messages: int = 0
    moved_bytes: int = 0  # of partitions and shares, between any two ranks
    all_messages: int = 0
    largest_message: int = 0  # anywhere
    sent: Counter = field(default_factory=Counter)  # bytes, by rank


class RanksEngine(MpiEngine):
    def __init__(self, settings, *, ranks=10):
        self._network = _Network(ranks)
        super().__init__(settings)

    def counted(self):
        """Since the last call."""
        return self._network.counted()

    def close(self):
        super().close()
        while self._network.posts[0].poll():
            pass
        for rank in self._network.ranks:
            rank.shelf.clear()

    def _join(self):
        return _World(self._network.ranks[0], [1] * len(self._network.ranks), default_limit())


class _Network:
    def __init__(self, size):
        self.posts = [_Post(self, number) for number in range(size)]
        self.ranks = [(Rank if n else _Driver)(n, size, 1, self.posts[n]) for n in range(size)]
        self.servers = [Server(rank) for rank in self.ranks]
        self.lock = threading.RLock()
        self.is_moving = False
        self.tasks = 0  # that the other ranks have been given
        self._awake = deque()
        self._is_awake = [True] + [False] * (size - 1)  # rank 0 takes no turns
        self._counts, self._started, self._work = Counts(), time.process_time(), Counter()

    def counted(self):
        counts, now = self._counts, time.process_time()
        counts.driver_seconds = now - self._started - self._work.total()
        self._counts, self._started, self._work = Counts(), now, Counter()
        return counts

    def carry(self, sender, receiver, message):
        arrays = []
        size = len(pickle.dumps(message, 5, buffer_callback=arrays.append))
        size += sum(array.raw().nbytes for array in arrays)
        counts, is_moved = self._counts, self.is_moving and isinstance(message, Piece)
        counts.all_messages += 1
        counts.largest_message = max(counts.largest_message, size)
        counts.sent[sender] += size
        counts.moved_bytes += size * is_moved
        if 0 in (sender, receiver) and is_moved:
            counts.worker_bytes += size
            counts.worker_messages += 1
        elif 0 in (sender, receiver):
            counts.driver_bytes += size
            counts.driver_messages += 1
        self.tasks += isinstance(message, Task)
        self.posts[receiver].box.append((sender, message))
        self.wake(receiver)

    def wake(self, number):
        if not self._is_awake[number]:
            self._is_awake[number] = True
            self._awake.append(number)

    def run_until_there_is_mail(self):
        with self.workers_time():
            while self._awake and not self.posts[0].box:
                self._is_awake[number := self._awake.popleft()] = False
                if self.servers[number].take_a_turn():
                    self.wake(number)

    @contextmanager
    def workers_time(self):
        """These may nest."""
        thread = threading.get_ident()
        before, started = self._work[thread], time.thread_time()
        try:
            yield
        finally:
            self._work[thread] = before + time.thread_time() - started


class _Post:
    def __init__(self, network, number):
        self.network, self._number = network, number
        self.box = deque()
        self.is_sending = 0  # pieces, which MPI would leave with their sender until they are read

    def send(self, rank, message):
        with self.network.lock:
            self.is_sending += isinstance(message, Piece)
            self.network.carry(self._number, rank, message)

    def flush(self):
        pass

    def poll(self):
        with self.network.lock:
            if self._number == 0:
                self.network.run_until_there_is_mail()
            if not self.box:
                return None
            sender, message = self.box.popleft()
            if isinstance(message, Piece):
                self.network.posts[sender].is_sending -= 1
                self.network.wake(sender)
            return sender, message

    def wait_for(self, attempt):
        result = attempt()  # in which the others go on until they have something to say
        assert result, "every rank is waiting for another"
        return result


class _World(World):
    def move(self, *arguments):
        network = self.own.post.network
        network.is_moving = True
        try:
            with network.workers_time():
                return super().move(*arguments)
        finally:
            network.is_moving = False


class _Driver(Rank):
    """It has a thread to itself, and so must be kept to the pace of the ranks that share one."""

    def compute(self, *arguments):
        network = self.post.network
        with network.workers_time():
            a_task_each = network.tasks + self.ranks - 1
            while network.tasks < a_task_each and _is_dispatching():
                time.sleep(0.001)
            return super().compute(*arguments)


def _is_dispatching():
    return any(thread.name == DISPATCHER for thread in threading.enumerate())
