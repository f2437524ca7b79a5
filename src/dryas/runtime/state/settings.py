"""The settings of a process, and of a thread, that can change what a function returns."""

import locale
import os
import pickle
import posix
import sys
import threading
import time
import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, suppress
from functools import lru_cache
from importlib import import_module
from typing import Any, NamedTuple

import cloudpickle

from dryas.system.blas import SINGLE_THREADED_ENVIRONMENT
from dryas.system.imported import if_imported


class _Scoped(NamedTuple):
    """A setting that each thread has its own of."""

    module: str  # while that is not loaded, the setting has its default
    read: Callable[[Any], Any]
    applied: Callable[[Any, Any], AbstractContextManager[Any]]


def _decimal_context(decimal: Any) -> dict[str, Any]:
    context = decimal.getcontext()
    names = "prec", "rounding", "Emin", "Emax", "capitals", "clamp"
    return {"traps": context.traps.copy()} | {name: getattr(context, name) for name in names}


_OF_A_THREAD = {
    "decimal": _Scoped("decimal", _decimal_context, lambda m, v: m.localcontext(**v)),
    "errors": _Scoped("numpy", lambda m: m.geterr(), lambda m, v: m.errstate(**v)),
    "on error": _Scoped("numpy", lambda m: m.geterrcall(), lambda m, v: m.errstate(call=v)),
    "printing": _Scoped("numpy", lambda m: m.get_printoptions(), lambda m, v: m.printoptions(**v)),
    "special": _Scoped("scipy.special", lambda m: m.geterr(), lambda m, v: m.errstate(**v)),
    "sklearn": _Scoped("sklearn", lambda m: m.get_config(), lambda m, v: m.config_context(**v)),
}


class ThreadSettings(NamedTuple):
    values: dict[str, Any]  # by their names in `_OF_A_THREAD`

    @staticmethod
    def here() -> "ThreadSettings":
        values = {}
        for name, setting in _OF_A_THREAD.items():
            if module := sys.modules.get(setting.module):
                try:
                    values[name] = setting.read(module)
                except AttributeError:  # another thread is still importing it
                    continue
        return ThreadSettings(values)

    def load_libraries(self, packages: set[str]) -> None:
        """Those that the function would import only once it is too late to set them."""
        for name in self.values:
            if (module := _OF_A_THREAD[name].module).partition(".")[0] in packages:
                with suppress(ImportError):
                    import_module(module)

    def apply(self, stack: ExitStack) -> None:
        for name, mine in ThreadSettings.here().values.items():
            if (value := self.values.get(name, mine)) != mine:
                setting = _OF_A_THREAD[name]
                stack.enter_context(setting.applied(if_imported(setting.module), value))


# These describe a machine or hold its secrets, so a worker keeps its own.
_OF_THE_MACHINE = tuple(
    name.encode()
    for name in (
        *SINGLE_THREADED_ENVIRONMENT,
        *"AZURE_STORAGE_ CUDA_VISIBLE_ DASK_ NUMBA_CPU_ OMPI_ PMI RAY_ SLURM_ TMPDIR".split(),
    )
)


def _environment_at_start() -> dict[bytes, bytes]:
    """Only Linux keeps it. Elsewhere, what was set before now counts as the machine's own."""
    with suppress(OSError), open("/proc/self/environ", "rb") as file:
        return dict(each.partition(b"=")[::2] for each in file.read().split(b"\0") if each)
    return dict(posix.environ)


class _Environment:
    """The variables that the program has set or removed, in the driver and in a worker."""

    def __init__(self) -> None:
        self._at_start = self._last_seen = _environment_at_start()
        self._changes: dict[bytes, bytes | None] = {}
        self._replaced: dict[bytes, bytes | None] = {}

    def changes(self) -> dict[bytes, bytes | None]:
        if posix.environ != self._last_seen:  # the store behind `os.environ`, and far quicker
            now = self._last_seen = dict(posix.environ)
            names = {name for name, _ in now.items() ^ self._at_start.items()}.union(self._changes)
            self._changes = {n: now.get(n) for n in names if not n.startswith(_OF_THE_MACHINE)}
        return self._changes

    def adopt(self, changes: dict[bytes, bytes | None]) -> None:
        for name in changes:
            self._replaced.setdefault(name, os.environb.get(name))
        for name, value in (self._replaced | changes).items():  # another driver's are undone
            if value is None:
                os.environb.pop(name, None)
            elif posix.environ.get(name) != value:
                os.environb[name] = value


_environment = _Environment()
LOCALE_CATEGORIES = locale.LC_COLLATE, locale.LC_MONETARY, locale.LC_NUMERIC, locale.LC_TIME


class ProcessSettings(NamedTuple):
    environment: dict[bytes, bytes | None]
    folder: str
    time_zone: tuple[str, str]  # its names, which change only with `time.tzset`
    locales: dict[int, str]  # by category
    recursion_limit: int
    most_digits: int
    longest_csv_field: int | None
    warning_filters: list[Any]  # empty unless one of them makes a warning an error

    @staticmethod
    def here() -> "ProcessSettings":
        csv = sys.modules.get("_csv")
        raises = any(each[0] == "error" for each in warnings.filters)
        return ProcessSettings(
            _environment.changes(),
            os.getcwd(),
            time.tzname,
            {each: locale.setlocale(each) for each in LOCALE_CATEGORIES},
            sys.getrecursionlimit(),
            sys.get_int_max_str_digits(),
            csv.field_size_limit() if csv else None,
            list(warnings.filters) if raises else [],
        )

    def adopt(self, packages: set[str]) -> list[str]:
        """Returns a warning for each that this machine cannot have, and these packages may need."""
        complaints = []
        _environment.adopt(self.environment)
        with suppress(OSError):  # another machine need not have it
            os.chdir(self.folder)
        if time.tzname != self.time_zone:
            time.tzset()
        if time.tzname != self.time_zone and {"time", "datetime"} & packages:
            complaints.append(
                f"local time is {self.time_zone[0]} in the driver but {time.tzname[0]} in a "
                'worker; set os.environ["TZ"] and call time.tzset() in the program'
            )
        for category, name in self.locales.items():
            try:
                if locale.setlocale(category) != name:
                    locale.setlocale(category, name)
            except locale.Error:
                complaints.append(f"a worker lacks the driver's locale {name}; install it there")
        sys.setrecursionlimit(max(self.recursion_limit, 1000))  # dryas's own frames need some
        sys.set_int_max_str_digits(self.most_digits)
        if self.longest_csv_field is not None:
            import_module("_csv").field_size_limit(self.longest_csv_field)
        return complaints

    def apply(self, stack: ExitStack) -> None:
        if self.warning_filters:
            _filters.replace(self.warning_filters, stack)


class _Filters:
    """Errors for warnings hold only while tasks run, since they could end an engine's own code.

    The filters are the process's, so the first task in sets them, and the last one out restores.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._tasks = 0
        self._restore = ExitStack()

    def replace(self, filters: list[Any], stack: ExitStack) -> None:
        with self._lock:
            if not self._tasks:
                self._restore.enter_context(warnings.catch_warnings())
                warnings.filters[:] = filters  # type: ignore[index]
            self._tasks += 1
        stack.callback(self._leave)

    def _leave(self) -> None:
        with self._lock:
            self._tasks -= 1
            if not self._tasks:
                self._restore.close()


_filters = _Filters()

_last_packed: list[tuple[Any, bytes]] = [(None, b"")]


def packed_settings(of_thread: ThreadSettings) -> bytes:
    """With the process's. They seldom change, so the last pickle most often serves."""
    settings, latest = (ProcessSettings.here(), of_thread), _last_packed[0]
    if settings != latest[0]:
        latest = _last_packed[0] = settings, cloudpickle.dumps(settings)
    return latest[1]


@lru_cache(maxsize=4)
def unpacked_settings(packed: bytes) -> tuple[ProcessSettings, ThreadSettings]:
    return pickle.loads(packed)  # type: ignore[no-any-return]
