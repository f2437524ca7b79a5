"""How a process holds partitions: as they are, wrapped for another process, or on disk."""
