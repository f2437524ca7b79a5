"""Readers of graphs: edge lists, adjacency lists and Matrix Market files."""
