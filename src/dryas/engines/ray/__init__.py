"""The `ray` engine: tasks on Ray, with partitions in its object store."""

from dryas.engines.ray.engine import RayEngine

__all__ = ["RayEngine"]
