"""Stand-ins for Numba's objects, so that a process whose kernels are all on disk never imports it.

That import, and Numba's own way of loading code, would take longer than all else in a small job.
"""

from collections import deque
from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any

_unmade: deque[Callable[[], Any]] = deque()


class Deferred:
    """Behaves as what `make` returns, to Numba as it compiles and to the code that it then runs."""

    def __init__(self, make: Callable[[], Any]) -> None:
        self._made = cache(make)
        _unmade.append(self._made)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self._made()(*arguments, **keywords)

    def __instancecheck__(self, value: object) -> bool:
        return isinstance(value, self._made())

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # `inspect` and the like are only looking
            raise AttributeError(name)
        return getattr(self._made(), name)

    @property
    def _numba_type_(self) -> Any:
        """Numba asks for this when it meets the name. It must then know of the operators too."""
        from numba.core.registry import cpu_target

        while _unmade:
            _unmade[0]()
            _unmade.popleft()  # only now, in case of Ctrl-C
        cpu_target.typing_context.refresh()
        return cpu_target.typing_context.resolve_value_type(self._made())


numba: Any = Deferred(lambda: import_module("numba"))
types: Any = Deferred(lambda: import_module("numba.core.types"))
cgutils: Any = Deferred(lambda: import_module("numba.core.cgutils"))
extending: Any = Deferred(lambda: import_module("numba.extending"))
