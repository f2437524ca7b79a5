"""The `dask` engine: tasks on a `distributed` cluster."""

from dryas.engines.dask.engine import DaskEngine

__all__ = ["DaskEngine"]
