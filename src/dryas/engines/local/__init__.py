"""The `local` engine: one machine's cores, through threads and a pool of processes."""

from dryas.engines.local.engine import LocalEngine

__all__ = ["LocalEngine"]
