"""PageRank: reading a graph, laying it out in blocks, and the rounds over it."""
