"""k-means: its points, its starts, its rounds and its outputs."""
