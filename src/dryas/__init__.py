"""Data-parallel science with plain Python: one program, any engine, the same bits.

>>> import dryas
>>> dryas.range(1000).map(lambda x: x * x).sum()
332833500
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dryas import apps as apps
    from dryas import dvm as dvm
    from dryas import sklearn as sklearn
    from dryas.api import *  # noqa: F403
    from dryas.api import __all__ as __all__
else:
    import_module("dryas.moved")
    import_module("dryas.system.forks")  # now, since a fork may come while a thread loads the rest

    # Nothing loads until it is used, so `dryas --help` and worker processes start at once.
    def __getattr__(name: str) -> object:
        if name in ("apps", "dvm", "sklearn"):
            return import_module(f"dryas.{name}")
        with import_module("dryas.system.collector").collector_paused():
            api = import_module("dryas.api")
        if name == "__all__" or name in api.__all__:
            globals()[name] = getattr(api, name)
        if name not in globals():  # where that import has also put the submodules
            raise AttributeError(f"module 'dryas' has no attribute {name!r}")
        return globals()[name]

    def __dir__() -> list[str]:
        return [*__getattr__("__all__"), "apps", "dvm"]
