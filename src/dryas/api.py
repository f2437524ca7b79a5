"""The public names, which `dryas` itself loads from here when one is first used."""

from importlib import import_module
from typing import TYPE_CHECKING

from dryas.columns.row import Row
from dryas.errors import CaptureError, DryasError, DryasWarning, EngineError, InputError, StoreError
from dryas.operators.aggregate.aggregator import Aggregator
from dryas.operators.aggregate.group import Group
from dryas.operators.try_map import Failure
from dryas.query.iterate import Loop, iterate
from dryas.query.per_worker import per_worker
from dryas.query.query import Query, collect
from dryas.query.sources import (
    from_arrow,
    from_iterable,
    from_numpy,
    from_partitions,
    range,
    read_csv,
    read_dataset,
    read_fasta,
    read_files,
    read_json,
    read_jsonl,
    read_npy,
    read_parquet,
    read_text,
)
from dryas.sessions.choice import engine
from dryas.version import __version__

if TYPE_CHECKING:
    from dryas.store.store import DatasetInfo, Store
    from dryas.store.upkeep import Fault
else:
    _HOMES = {"DatasetInfo": "store", "Fault": "upkeep", "Store": "store"}

    # Most queries use no store, and do not wait for it to load.
    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'dryas.api' has no attribute {name!r}")
        return getattr(import_module(f"dryas.store.{_HOMES[name]}"), name)


__all__ = [
    "Aggregator",
    "CaptureError",
    "DatasetInfo",
    "DryasError",
    "DryasWarning",
    "EngineError",
    "Failure",
    "Fault",
    "Group",
    "InputError",
    "Loop",
    "Query",
    "Row",
    "Store",
    "StoreError",
    "__version__",
    "collect",
    "engine",
    "from_arrow",
    "from_iterable",
    "from_numpy",
    "from_partitions",
    "iterate",
    "per_worker",
    "range",
    "read_csv",
    "read_dataset",
    "read_fasta",
    "read_files",
    "read_json",
    "read_jsonl",
    "read_npy",
    "read_parquet",
    "read_text",
]
