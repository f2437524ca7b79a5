"""Runs a task, which is a run of one stage's partitions, the same way on every engine."""

import threading
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from dryas.errors import TaskError, task_warnings
from dryas.runtime.events import FunctionCount, Slowest, TaskFinished
from dryas.runtime.job import StageFunction
from dryas.system.blas import single_threaded_blas
from dryas.system.memory import peak_memory
from dryas.system.spool import spooled
from dryas.system.stopwatches import compiling, reading
from dryas.system.workload import workload


class _Thread(threading.local):
    in_task = False
    cores: Callable[[], int]


_this_thread = _Thread()


class TaskResult(NamedTuple):
    values: list[Any]  # of the leading partitions, up to a failure
    failure: TaskError | None
    started: float
    ended: float
    records: int
    nbytes: int
    cpu: float = 0
    spilled: int = 0
    peak_memory: int = 0
    slowest: Slowest = Slowest()
    warnings: Sequence[str] = ()
    functions: Sequence[FunctionCount] = ()
    reading: float = 0
    compiling: float = 0

    def event(self, stage: str, worker: str) -> TaskFinished:
        return TaskFinished(stage, len(self.values), worker, *self[2:])


def inside_task() -> bool:
    return _this_thread.in_task


def task_cores() -> int:
    """How many threads the running task may keep busy."""
    return _this_thread.cores()


def one_core() -> int:
    return 1


def run_task(
    function: StageFunction,
    partitions: Iterable[int],
    inputs: Callable[[int], Sequence[Sequence[Any]]],
    cores: Callable[[], int] = one_core,
    check: Callable[[], None] | None = None,
) -> TaskResult:
    """Compute partitions in order until one fails. Only Ctrl-C is raised.

    Machine code calls `check` now and then, and stops if that raises.
    """
    values, failure, records, nbytes = [], None, 0, 0
    started, read, compiled = time.time(), reading.seconds, compiling.seconds
    last = started - compiled
    slowest, cpu, spilled = Slowest(), time.thread_time(), spooled.nbytes
    outer = vars(_this_thread).copy()
    _this_thread.in_task, _this_thread.cores = True, cores
    warnings: list[str] = []
    tally: dict[tuple[str, str], int] = {}
    token, around = task_warnings.set(warnings), workload.get()
    workload.set(around._replace(check=check or around.check, tally=tally))
    try:
        with single_threaded_blas:
            for partition in partitions:
                output = function(partition, inputs(partition))
                values.append(output.value)
                records += output.records
                nbytes += output.nbytes
                if (now := time.time() - compiling.seconds) - last > slowest.seconds:
                    slowest = Slowest(now - last, partition, output.records)
                last = now
    except KeyboardInterrupt:
        raise
    except TaskError as error:
        failure = error
    except BaseException as error:  # sys.exit() in a task must not end its worker
        failure = TaskError(error)
    finally:
        task_warnings.reset(token)
        workload.set(around)
        _this_thread.in_task = False
        vars(_this_thread).update(outer)
    costs = time.thread_time() - cpu, spooled.nbytes - spilled, peak_memory(), slowest
    notes = warnings, [(*key, count) for key, count in list(tally.items())]
    parts = reading.seconds - read, compiling.seconds - compiled
    return TaskResult(
        values, failure, started, time.time(), records, nbytes, *costs, *notes, *parts
    )
