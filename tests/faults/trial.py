"""One run of a scenario under seeded faults, and what must hold afterwards."""

import os
from contextlib import suppress
from random import Random

import fsspec

import dryas
from tests.faults import faults
from tests.faults.driver import Driver
from tests.faults.proxy import FAILED_LATE, REFUSED
from tests.faults.scenarios import EARLIER, NO_POISON, SCENARIOS, rows_in
from tests.programs import eventually


class Trials:
    """Those on one engine. `homes` has a folder for the places of each store, and of the disk."""

    def __init__(self, engine, options, homes):
        self._engine, self._options, self._homes = engine, options, homes
        self._driver = self.striker = None
        self._steps = {}

    def rehearse(self, name):
        """Without faults, to count its steps."""
        if name not in self._steps:
            self._trial(name, {}, NO_POISON, Random(0))
            self._steps[name] = self.striker.steps

    def run(self, name, random):
        """How the run ended. The faults that fired are in `striker.struck`."""
        scenario, steps = SCENARIOS[name], self._steps[name]
        weights = faults.weights(scenario, self._engine, steps)
        chosen = random.choices(list(weights), list(weights.values()), k=random.randint(2, 8))
        plan = {
            (clock := faults.clock_of(fault), 1 + int(random.random() * steps[clock])): fault
            for fault in chosen
            if fault != faults.POISON
        }
        poison = random.choice([n for n, _, _ in scenario.expected() if n < 600])
        return self._trial(name, plan, poison if faults.POISON in chosen else NO_POISON, random)

    def end_the_driver(self):
        driver, self._driver = self._driver, None
        if driver:
            driver.end()

    def _trial(self, name, plan, poison, random):
        scenario, outcome = SCENARIOS[name], None
        system, path = fsspec.url_to_fs(place := f"{self._homes[scenario.store]}/{_new_name()}")
        if not scenario.store:
            os.mkdir(place)
        scenario.prepare(place)
        driver = self._driver = self._driver or Driver(self._engine, self._options)
        self.striker = striker = faults.Striker(driver, place, plan, random)
        try:
            try:
                outcome = driver.run(name, place, poison)
            finally:
                striker.finish()
            if outcome and outcome.error is ZeroDivisionError and poison != NO_POISON:
                striker.struck.append(faults.POISON)
            ending = self._ending(scenario, outcome, poison)
            _check_the_place(scenario, place, ending, striker.struck)
            return ending
        except Exception as error:
            error.add_note(f"planned: {plan}\nstruck: {striker.struck} {striker.requests}")
            error.add_note(f"{outcome.traceback if outcome else ''}{driver.said()}")
            raise
        finally:
            with suppress(FileNotFoundError):
                system.rm(path, recursive=True)

    def _ending(self, scenario, outcome, poison):
        struck = self.striker.struck
        is_doomed = self._engine == "mpi" and faults.KILL_WORKER in struck
        if is_doomed or not faults.SIGNALS.keys().isdisjoint(struck):
            self.end_the_driver()
            return "killed"
        assert outcome, "the driver died"
        if outcome.error is None:
            assert poison == NO_POISON, "an exception was lost"
            if scenario.is_compiled:
                assert len(+outcome.compiled) >= 2, f"only {outcome.compiled} ran as machine code"
                assert outcome.fallen.total(), "no record left for Python"
            return "the same bits"
        if faults.POISON not in struck:
            assert issubclass(outcome.error, dryas.DryasError | OSError), "the error is not clear"
            has_cause = {faults.FILL_DISK, REFUSED, FAILED_LATE}.intersection(struck)
            assert has_cause or struck.count(faults.KILL_WORKER) >= 3, "it should have recovered"
        return "a clear error"


def _new_name():
    return f"run-{os.urandom(4).hex()}"


def _check_the_place(scenario, place, ending, struck):
    new = scenario.expected()
    allowed = {"the same bits": [new], "a clear error": [EARLIER], "killed": [EARLIER, new]}[ending]
    refusals = struck.count(REFUSED) + struck.count(FAILED_LATE)
    if refusals > 1 and ending == "a clear error":  # it may have been kept from undoing its write
        allowed.append(new)
    if not refusals:  # which may keep a writer from clearing up
        with suppress(AssertionError):  # an abandoned task may still be running
            eventually(lambda: not hidden_in(place), 30)
        assert not hidden_in(place), f"it left {hidden_in(place)}"
    is_whole = _as_others_see(f"{place}/{scenario.output}") in allowed
    if not is_whole:  # a store has no rename, so until the next write only dryas tells them apart
        assert scenario.store, "the output is wrong"
        assert refusals or ending == "killed", "the output is wrong"
        assert scenario.read(place) in allowed, "the output is wrong, even to dryas"
    if ending != "the same bits" or not is_whole:
        scenario.check_the_rest(place, has_succeeded=False)
        scenario.run(place, NO_POISON)
        assert _as_others_see(f"{place}/{scenario.output}") == new, "the next run is wrong"
    scenario.check_the_rest(place, has_succeeded=True)


def hidden_in(place):
    system, path = fsspec.url_to_fs(place)
    system.invalidate_cache()
    is_disk = "://" not in place
    return [name for name in system.find(path, withdirs=is_disk) if "/.dryas-" in name]


def _as_others_see(output):
    system, path = fsspec.url_to_fs(output)
    system.invalidate_cache()
    names = sorted(name for name in system.find(path) if "/.dryas-" not in name)
    return [row for name in names for row in rows_in(name, system.cat_file(name))]
