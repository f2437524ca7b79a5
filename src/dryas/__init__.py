"""Data-parallel science with plain Python: one program, any engine, the same bits.

>>> import dryas
>>> dryas.range(1000).map(lambda x: x * x).sum()
332833500
"""

from importlib import import_module
from types import ModuleType

from dryas.errors import CaptureError, DryasError, DryasWarning, EngineError, InputError
from dryas.operators.aggregator import Aggregator
from dryas.operators.group import Group
from dryas.operators.row import Row
from dryas.query.engine import engine
from dryas.query.iterate import Loop, iterate
from dryas.query.query import Query
from dryas.query.sources import (
    from_iterable,
    from_numpy,
    from_partitions,
    range,
    read_csv,
    read_npy,
    read_parquet,
    read_text,
)
from dryas.version import __version__

__all__ = [
    "Aggregator",
    "CaptureError",
    "DryasError",
    "DryasWarning",
    "EngineError",
    "Group",
    "InputError",
    "Loop",
    "Query",
    "Row",
    "__version__",
    "engine",
    "from_iterable",
    "from_numpy",
    "from_partitions",
    "iterate",
    "range",
    "read_csv",
    "read_npy",
    "read_parquet",
    "read_text",
]


def __getattr__(name: str) -> ModuleType:
    """`dryas.apps` and `dryas.sklearn` load when they are first used."""
    if name in ("apps", "sklearn"):
        return import_module(f"dryas.{name}")
    raise AttributeError(f"module 'dryas' has no attribute {name!r}")
