"""Sealed, replicated datasets, and the folders and documents that checkpoints use too."""
