"""Readers, one file a format. Each splits its input in the driver and loads it in tasks."""
