"""One function's machine code, for one run of one stage. The compiler loads only if it is used."""

from __future__ import annotations

import math
import time
from collections import Counter
from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from dryas.columns.kinds import Column, Objects
from dryas.columns.paths import WHOLE, Paths
from dryas.compiler.ir import NotCompiledError, reason_for
from dryas.lambdas.reads import reads
from dryas.lambdas.tempo import (
    CALLING_SECONDS,
    COMPILING_SECONDS,
    EVIDENCE_SECONDS,
    family_of,
    tempo_of,
)
from dryas.reflection.closures import SCALARS
from dryas.system.stopwatches import compiling
from dryas.system.workload import workload

if TYPE_CHECKING:
    from dryas.compiler.cache import Request
    from dryas.compiler.inputs import Input
    from dryas.compiler.program import Opened, Outcome

NO_QUICKER = "machine code was no quicker"
REPLAY_SECONDS = 0.4e-6  # to take a result through Python's loop, among records that fell
_MOST_SIGNATURES = 8
_EXPECTED_SECONDS = 0.1  # for a first batch to be read


def _is_flat(column: Column) -> bool:
    """Then there are no fields to leave behind, or at least not in its first record."""
    return (type(column.values[0]) if isinstance(column, Objects) else column.kind) in SCALARS


class Loaded(NamedTuple):
    """Machine code, and a batch in the form that it reads."""

    code: Opened
    passed: Input
    seconds: float  # that the batch took to convert, for each record


class Native:
    """`driver` names one of `compiler.drivers`. If `is_eager`, cost is no object."""

    def __init__(
        self,
        function: Any,
        label: str,
        driver: str,
        is_eager: bool,
        family: Hashable = None,
        feeds_arrays: bool = False,
    ) -> None:
        self._feeds_arrays = feeds_arrays
        self._given, self._label, self._driver = function, label, driver
        self.is_eager, self._folds = is_eager, driver.startswith("fold")
        self.flattens = driver in ("flat_map_rows", "partition_rows")
        self._takes_one_record = not self._folds and driver != "partition_rows"
        self._family = family or family_of(function), driver
        self.tempo = tempo_of(self._family)
        opening = self.tempo.opening_seconds
        self._cost = COMPILING_SECONDS if opening is None else opening  # of the next step
        self._opened: dict[Hashable, Opened | None] = {}
        self._nullable: set[Hashable] = set()
        self._is_pure: bool | None = None  # until something is compiled
        self.is_refused = False
        is_expected = opening is not None and self.is_hopeful  # as it ran so in an earlier stage
        self._busy_until = time.monotonic() + _EXPECTED_SECONDS * is_expected  # with compiling

    @property
    def is_pure(self) -> bool:
        """Whether it runs as machine code, and no record that falls back can have an effect."""
        return bool(self._is_pure) and self.may_go_on()

    @property
    def is_compiling(self) -> bool:
        return self._busy_until > time.monotonic()

    @property
    def is_hopeful(self) -> bool:
        """Whether nothing is known against compiling it."""
        return not (self.is_refused or self.tempo.is_losing or self.tempo.obstacle)

    def is_due(self, records: int, later: float, running: float = 0) -> bool:
        """For a batch of so many records, with so many more to come."""
        tempo = self.tempo
        if self.is_refused or self.is_eager:
            return not self.is_refused
        if tempo.is_losing and (tempo.obstacle or not running):
            self._note(tempo.obstacle or NO_QUICKER, 0)
            return False
        is_enough = max(tempo.rate, running) * records > 2 * CALLING_SECONDS
        return is_enough and tempo.repays(self._cost, records + later, running)

    def load(self, columns: Sequence[Column], later: float, running: float = 0) -> Loaded | None:
        """The first has the records. None if Python must run them, at least for now.

        While a call is `running`, what it captures may be half made, and so is not kept.
        """
        if self._cost < COMPILING_SECONDS:
            return self._load(columns, later, running)
        loaded, self._busy_until = None, math.inf
        try:
            with compiling, workload.get().while_compiling():
                return (loaded := self._load(columns, later, running))
        finally:  # the next function of its stage may be about to compile too
            self._busy_until = time.monotonic() + 2 * EVIDENCE_SECONDS if loaded else 0

    def run(self, loaded: Loaded, start: int, stop: int) -> Outcome:
        """It may end before `stop`."""
        task, started = workload.get(), time.thread_time()
        go = loaded.code.fold if self._folds else loaded.code.run
        outcome: Outcome = go(loaded.passed, start, stop, *task.limits)
        spared = outcome.stop - start - int((outcome.fallen < outcome.stop).sum())
        converted = (stop if self._folds else outcome.stop) - start  # a fold converts afresh
        falling = min(len(outcome.fallen) * CALLING_SECONDS, converted * REPLAY_SECONDS)
        seconds = time.thread_time() - started + loaded.seconds * converted + falling
        if not (self.is_eager or self._feeds_arrays):
            self.tempo.charge_for(outcome.results)
        self.tempo.ran_compiled(seconds, spared)
        self._note("", spared)
        for trap, count in Counter(outcome.traps).items():
            self._note(str(loaded.code.program.obstacle(trap)), count)
        return outcome

    def may_go_on(self) -> bool:
        return self.is_eager or not self.tempo.is_losing

    def refuse(self, obstacle: str, seconds: float = 0) -> None:
        """Records of other types may have compiled, and then those go on."""
        self._note(obstacle, 0)
        self.tempo.failed(seconds, obstacle)
        self.is_refused, self._is_pure = not any(self._opened.values()), False

    def _note(self, reason: str, records: int) -> None:
        workload.get().note(self._label, reason, records)

    @cached_property
    def _function(self) -> Any:
        return self._given

    @cached_property
    def _wanted(self) -> Paths:
        return reads(self._function) if self._takes_one_record else WHOLE

    def _load(self, columns: Sequence[Column], later: float, running: float) -> Loaded | None:
        from dryas.compiler import drivers, fusion
        from dryas.compiler.cache import Request
        from dryas.compiler.inputs import Input

        passed, count = Input(self._nullable), len(columns[0])
        started = time.thread_time()
        try:
            wanted = WHOLE if _is_flat(columns[0]) else self._wanted
            signatures = (passed.add(columns[0], wanted), *map(passed.add, columns[1:]))
        except Exception as error:
            self.refuse(reason_for(error), time.thread_time() - started)
            return None
        seconds = time.thread_time() - started
        code = self._opened.get(signatures)
        if signatures not in self._opened or (code and code.is_stale(self._function)):
            driver = getattr(drivers, self._driver, None) or getattr(fusion, self._driver)
            request = Request(self._family, driver, signatures)
            may_compile = self.tempo.repays(COMPILING_SECONDS, count + later, running)
            code = self._open(request, may_compile=may_compile or self.is_eager)
            if code and not running:
                self._opened[signatures] = code
        if code is None:
            self.tempo.ran_compiled(seconds, 0)
            self._cost = COMPILING_SECONDS
            return None
        self._cost = 0
        return Loaded(code, passed, seconds / count)

    def _open(self, request: Request, *, may_compile: bool) -> Opened | None:
        from dryas.compiler import cache

        started, is_again = time.thread_time(), request.signatures in self._opened
        try:
            if len(self._opened) >= _MOST_SIGNATURES and not is_again:
                raise NotCompiledError("its records are of too many shapes")
            code = cache.opened(self._function, request)
            if code is None and may_compile:
                code = cache.compiled(self._function, request)
                self.tempo.compiled()
            elif is_again:
                self.tempo.ran_compiled(time.thread_time() - started, 0)
        except Exception as error:
            self._opened[request.signatures] = None
            self.refuse(reason_for(error), time.thread_time() - started)
            return None
        self._opened.pop(request.signatures, None)
        if code is not None:
            self.tempo.opening_seconds = code.seconds
            self._is_pure = code.program.lowered.is_pure and self._is_pure is not False
        return code
