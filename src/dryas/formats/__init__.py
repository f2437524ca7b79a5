"""Readers and writers. A reader splits its input in the driver and loads it in tasks."""
