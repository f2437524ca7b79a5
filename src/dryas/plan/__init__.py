"""A query as a graph of nodes, and its way from there to jobs and results."""
