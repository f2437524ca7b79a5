"""What a worker on another machine needs of the driver's program: above all, the modules that lie
beside the user's script.
"""

import importlib.abc
import importlib.util
import os
import sys
import threading
from contextlib import suppress
from functools import lru_cache
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, NamedTuple

from dryas.errors import EngineError
from dryas.version import __version__

# Plain text, so that a worker can answer even with another Python, or without dryas.
VERSIONS_EXPRESSION = (
    "('%d.%d' % __import__('sys').version_info[:2], "
    "__import__('importlib.util').util.find_spec('dryas') "
    "and __import__('dryas.version').version.__version__)"
)
VERSIONS = "{}.{}".format(*sys.version_info[:2]), __version__


def check_versions(
    worker: str, theirs: tuple[str, str | None], ours: tuple[str, str] = VERSIONS
) -> None:
    if tuple(theirs) != tuple(ours):
        found = f"dryas {theirs[1]}" if theirs[1] else "no dryas"
        raise EngineError(
            f"{worker} has Python {theirs[0]} and {found}, but the driver has Python {ours[0]} and "
            f"dryas {ours[1]}; install the same versions everywhere"
        )


class Source(NamedTuple):
    path: str
    text: bytes


class Program(NamedTuple):
    driver: tuple[str, int]  # host and process
    versions: tuple[str, str]
    arguments: tuple[str, ...]
    import_path: tuple[str, ...]  # for whatever else a shared file system has
    modules: dict[str, Source]

    def adopt(self) -> None:
        """Make this process a worker of the program. Doing so again costs little."""
        if self.driver != _this_process():
            _importer.serve(self)


def current_program() -> Program:
    """The same object for as long as nothing in it can have changed."""
    return _describe(len(sys.modules), tuple(sys.argv), tuple(sys.path))


def running_program() -> Program:
    """The driver's, in a worker that serves one."""
    return _importer.program or current_program()


@lru_cache(maxsize=1)
def _describe(_: int, arguments: tuple[str, ...], path: tuple[str, ...]) -> Program:
    installed = tuple(os.path.join(prefix, "") for prefix in (sys.prefix, sys.base_prefix))
    own = tuple(os.path.abspath(each) for each in path if not each.startswith(installed))
    beside = {os.path.abspath(each) for each in path if each in ("", path[0])}.intersection(own)
    modules = {}
    for name, module in list(sys.modules.items()):
        file = vars(module).get("__file__") if isinstance(module, ModuleType) else None
        if isinstance(file, str) and name.partition(".")[0] not in ("dryas", "__main__"):
            stems = [os.path.join(folder, *name.split(".")) for folder in beside]
            if any(file in (f"{stem}.py", os.path.join(stem, "__init__.py")) for stem in stems):
                with suppress(OSError), open(file, "rb") as source:
                    modules[name] = Source(file, source.read())
    return Program(_this_process(), VERSIONS, arguments, own, modules)


def _this_process() -> tuple[str, int]:
    return os.uname().nodename, os.getpid()


class _Importer(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Imports the driver's copy of a module, ahead of any that the worker has."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self.program: Program | None = None
        self._modules: dict[str, Source] = {}

    def serve(self, program: Program) -> None:
        with self._lock:
            if program == self.program:
                return
            check_versions(f"a worker on {os.uname().nodename}", VERSIONS, program.versions)
            if any(self._modules.get(name, new) != new for name, new in program.modules.items()):
                for name in self._modules:  # a worker can outlast an edit, and many drivers
                    sys.modules.pop(name, None)
                self._modules.clear()
            self._modules.update(program.modules)
            sys.argv[:] = program.arguments
            sys.path += [folder for folder in program.import_path if folder not in sys.path]
            if self not in sys.meta_path:
                sys.meta_path.insert(0, self)
            self.program = program

    def find_spec(self, name: str, *_: Any, **__: Any) -> ModuleSpec | None:
        if source := self._modules.get(name):
            is_package = os.path.basename(source.path) == "__init__.py"
            folders = [os.path.dirname(source.path)] if is_package else None
            return importlib.util.spec_from_file_location(
                name, source.path, loader=self, submodule_search_locations=folders
            )
        if any(each.startswith(f"{name}.") for each in self._modules):  # it has no __init__.py
            spec = ModuleSpec(name, None, is_package=True)
            folders = [os.path.join(folder, *name.split(".")) for folder in sys.path]
            spec.submodule_search_locations = folders
            return spec
        return None

    def exec_module(self, module: ModuleType) -> None:
        path, text = self._modules[module.__name__]
        exec(compile(text, path, "exec"), vars(module))


_importer = _Importer()
