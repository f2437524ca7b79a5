"""A query as typed nodes, their rewrites, their lowering to stages, and the running of those."""
