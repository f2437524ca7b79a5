"""What a worker on another machine needs of the driver's program: above all, the source of the
user's own modules. Their variables travel with each stage; see `runtime.state`.
"""

import importlib.abc
import importlib.util
import os
import sys
import threading
from contextlib import suppress
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, NamedTuple

from dryas.errors import EngineError
from dryas.reflection.authorship import own_modules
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


class ModuleFile(NamedTuple):
    path: str
    text: bytes
    reloads: int  # since it was first read


class Program(NamedTuple):
    driver: tuple[str, int]  # host and process
    versions: tuple[str, str]
    arguments: tuple[str, ...]
    import_path: tuple[str, ...]  # for whatever else a shared file system has
    modules: dict[str, ModuleFile]  # in the order of import

    def adopt(self) -> None:
        """Make this process a worker of the program. Doing so again costs little."""
        if self.driver != this_process():
            _importer.serve(self)


def current_program() -> Program:
    """The same object for as long as nothing in it has changed."""
    return _sources.program()


def running_program() -> Program:
    """The driver's, in a worker that serves one."""
    return _importer.program or current_program()


def keep_imported_modules() -> None:
    """For a worker that began as a copy of the driver, and so need not run them again."""
    _importer.running.update(current_program().modules)


def this_process() -> tuple[str, int]:
    return os.uname().nodename, os.getpid()


class _Sources:
    """A file is read once for each import or reload of its module, so an edit alone is ignored."""

    def __init__(self) -> None:
        self._read: dict[str, tuple[object, ModuleFile]] = {}  # with the load that each is of
        self._latest: tuple[object, list[object], Program] | None = None

    def program(self) -> Program:
        setting = os.getpid(), len(sys.modules), tuple(sys.argv), tuple(sys.path)
        old_setting, loads, latest = self._latest or (None, [], None)
        if latest and setting == old_setting and loads == list(map(_load_of, latest.modules)):
            return latest
        installed = tuple(os.path.join(prefix, "") for prefix in (sys.prefix, sys.base_prefix))
        folders = tuple(
            os.path.abspath(each) for each in sys.path if not each.startswith(installed)
        )
        modules = {}
        for name, module in own_modules().items():
            if module.__name__ == name:
                with suppress(OSError):
                    modules[name] = self._source(name, str(module.__file__))
        program = Program(this_process(), VERSIONS, tuple(sys.argv), folders, modules)
        if program == latest:
            program = latest
        self._latest = setting, list(map(_load_of, modules)), program
        return program

    def _source(self, name: str, path: str) -> ModuleFile:
        old_load, old = self._read.get(name, (None, None))
        if (load := _load_of(name)) != old_load:
            with open(path, "rb") as file:
                source = ModuleFile(path, file.read(), old.reloads + 1 if old else 0)
            self._read[name] = load, source
        return self._read[name][1]


def _load_of(name: str) -> object:
    """It changes with each reload, which gives a module a new spec, though an equal one."""
    spec: Any = getattr(sys.modules.get(name), "__spec__", None)
    edited = None
    if "IPython.extensions.autoreload" in sys.modules:  # which may patch a module in place
        with suppress(AttributeError, OSError, TypeError):
            edited = os.stat(spec.origin).st_mtime_ns
    return id(spec), edited, spec  # it holds the spec, so that the id is not used again


class _Importer(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Imports the driver's copy of a module, ahead of any that the worker has."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self.program: Program | None = None
        self.running: dict[str, ModuleFile] = {}  # what each module was last made from

    def serve(self, program: Program) -> None:
        with self._lock:
            if program == self.program:
                return
            check_versions(f"a worker on {os.uname().nodename}", VERSIONS, program.versions)
            is_new_driver = self.program is not None and self.program.driver != program.driver
            self.program = program
            sys.argv[:] = program.arguments
            sys.path += [folder for folder in program.import_path if folder not in sys.path]
            if self not in sys.meta_path:
                sys.meta_path.insert(0, self)
            loaded = filter(sys.modules.__contains__, program.modules)
            stale = [name for name in loaded if self.running.get(name) != program.modules[name]]
            if stale and is_new_driver:  # a worker can outlast many
                for name in {*self.running, *stale}:
                    sys.modules.pop(name, None)
                self.running.clear()
                return
            for name in stale:  # as in the driver, so that records keep their modules
                try:
                    importlib.reload(sys.modules[name])
                except Exception:  # a task that needs it will import it, and hear of that
                    sys.modules.pop(name, None)

    def find_spec(self, name: str, parent: Any = None, *_: Any, **__: Any) -> ModuleSpec | None:
        modules = self.program.modules if self.program else {}
        if source := modules.get(name):
            path = source.path if os.path.exists(source.path) else self._here(name, parent, source)
            is_package = os.path.basename(path) == "__init__.py"
            folders = [os.path.dirname(path)] if is_package else None
            return importlib.util.spec_from_file_location(
                name, path, loader=self, submodule_search_locations=folders
            )
        has_members = any(each.startswith(f"{name}.") for each in modules)
        if has_members and not self._found_by_others(name, parent):  # it has no __init__.py
            return ModuleSpec(name, None, is_package=True)
        return None

    def exec_module(self, module: ModuleType) -> None:
        assert self.program is not None
        source = self.running[module.__name__] = self.program.modules[module.__name__]
        try:
            code = compile(source.text, source.path, "exec", dont_inherit=True)
        except SyntaxError:  # an edit since the driver's import; its functions travel all the same
            return
        exec(code, vars(module))

    def _here(self, name: str, parent: Any, source: ModuleFile) -> str:
        """This machine may have the package in another place, with its data and extensions."""
        origin = getattr(self._found_by_others(name, parent), "origin", None) or ""
        return origin if os.path.basename(origin) == os.path.basename(source.path) else source.path

    def _found_by_others(self, name: str, parent: Any) -> ModuleSpec | None:
        specs = (each.find_spec(name, parent) for each in sys.meta_path if each is not self)
        return next(filter(None, specs), None)


_sources, _importer = _Sources(), _Importer()
