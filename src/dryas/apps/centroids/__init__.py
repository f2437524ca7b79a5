"""Greedy clustering of sequences about centroids."""
