"""The kinds of fault, and how they strike a run at its seeded steps."""

import os
import signal
import threading
from collections import Counter
from contextlib import suppress
from functools import partial
from pathlib import Path

import psutil

from tests.faults.proxy import CUT_OFF, FAILED_LATE, REFUSED

KILL_WORKER, STALL_WORKER = "kill a worker", "stall a worker"
SIGNALS = {
    "kill the driver": signal.SIGKILL,
    "terminate the driver": signal.SIGTERM,
    "interrupt the driver": signal.SIGINT,
}
FILL_DISK, POISON = "fill the disk", "raise in a function"
DELETE_REPLICA, CORRUPT_REPLICA = "delete a replica", "corrupt a replica"
OF_REQUESTS = REFUSED, FAILED_LATE, CUT_OFF


def weights(scenario, engine, steps):
    """Of the faults that can strike such a run. Those that cost a new process are the rarer."""
    found = {POISON: 1, **dict.fromkeys(SIGNALS, 0.2 if engine in ("ray", "mpi") else 0.8)}
    if steps["worker"]:
        found |= {KILL_WORKER: 0.5 if engine == "mpi" else 3, STALL_WORKER: 5}
    if scenario.has_replicas:
        found |= {DELETE_REPLICA: 3, CORRUPT_REPLICA: 3}
    if scenario.store:  # Azure's library would wait for a quarter of a minute after a cut
        return found | {REFUSED: 3, FAILED_LATE: 3, CUT_OFF: 3 * (scenario.store == "s3")}
    return found | {FILL_DISK: 3}


def clock_of(fault):
    """The steps by which it is placed."""
    if fault in OF_REQUESTS:
        return "request"
    return "worker" if fault in (KILL_WORKER, STALL_WORKER) else "any"


class Striker:
    """Counts one run's steps. `plan` has a fault for some of them, by their clock and number."""

    def __init__(self, driver, place, plan, random):
        self._driver, self._place, self._plan, self._random = driver, place, plan, random
        self.steps, self.struck, self.requests = Counter(), [], []
        self._lock, self._timers, self._is_over = threading.RLock(), [], False

    def at_step(self, pid):
        with self._lock:
            for fault in self._due("any" if pid == self._driver.process.pid else "worker"):
                self._now_or_soon(fault, pid)

    def fate_of(self, request):
        with self._lock:
            fate = None
            for fault in self._due("request"):
                if fault in OF_REQUESTS:
                    self.struck.append(fate := fault)
                    self.requests.append(request)
                else:
                    self._now_or_soon(fault, None)
            return fate

    def finish(self):
        with self._lock:
            self._is_over = True
        for timer in self._timers:
            timer.join()
        self._free_the_disk()

    def _due(self, clock):
        clocks = [] if self._is_over else sorted({clock, "any"})
        self.steps.update(clocks)
        return list(filter(None, (self._plan.get((each, self.steps[each])) for each in clocks)))

    def _now_or_soon(self, fault, pid):
        """Half strike between steps, as in the middle of a file or of machine code."""
        if self._random.random() < 0.5:
            self._strike(fault, pid)
        else:
            lag = 10 ** self._random.uniform(-4, -2)
            self._after(lag, partial(self._strike, fault, pid))

    def _after(self, seconds, act):
        self._timers.append(timer := threading.Timer(seconds, act))
        timer.start()

    def _strike(self, fault, pid):
        with self._lock, suppress(psutil.NoSuchProcess):
            if self._is_over or self._driver.has_answered():
                return
            if fault in SIGNALS:
                self._driver.note_children()
                self._driver.process.send_signal(SIGNALS[fault])
                self._is_over = True
            elif fault == KILL_WORKER:
                psutil.Process(pid).kill()
            elif fault == STALL_WORKER:
                (worker := psutil.Process(pid)).suspend()
                self._after(self._random.uniform(0.05, 0.8), partial(_resume, worker))
            elif fault == FILL_DISK:
                if not self._fill_the_disk():
                    return
            else:
                self._spoil_a_replica(fault)
            self.struck.append(fault)

    def _fill_the_disk(self):
        """For a moment, or for good. False if it was full."""
        room = os.statvfs(self._place)
        with open(f"{self._place}/../filler", "ab", buffering=0) as filler, suppress(OSError):
            while filler.write(bytes(1 << 18)):
                pass
        if self._random.random() < 0.7:
            self._after(10 ** self._random.uniform(-3, -1.5), self._free_the_disk)
        return room.f_bavail > 0

    def _free_the_disk(self):
        Path(self._place).with_name("filler").unlink(missing_ok=True)

    def _spoil_a_replica(self, fault):
        """Of the input's partitions or catalog, always sparing one copy of each file."""
        copies = {}
        for path in sorted(Path(self._place).glob("root-*/*/links/**/*.*")):
            copies.setdefault(path.name, []).append(path)
        path = self._random.choice([path for paths in copies.values() for path in paths[:-1]])
        if fault == DELETE_REPLICA:
            path.unlink()
            return
        with path.open("r+b") as file:
            file.seek(at := self._random.randrange(path.stat().st_size))
            os.pwrite(file.fileno(), bytes([file.read(1)[0] ^ 1 << self._random.randrange(8)]), at)


def _resume(worker):
    with suppress(psutil.NoSuchProcess):
        worker.resume()
