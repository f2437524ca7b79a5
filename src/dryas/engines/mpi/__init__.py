"""The `mpi` engine: rank 0 drives the program and computes, and the other ranks serve it."""

from dryas.engines.mpi.engine import MpiEngine

__all__ = ["MpiEngine"]
