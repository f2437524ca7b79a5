"""The `hadoop` engine: stages as MapReduce jobs, whose tasks hand bytes to Python."""

from dryas.engines.hadoop.engine import HadoopEngine

__all__ = ["HadoopEngine"]
