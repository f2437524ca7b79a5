"""PageRank as the DryadLINQ paper writes it: join, group and aggregate, under each strategy.

dryas run examples/pagerank_by_joins.py EDGES.txt. `dryas pagerank` does the same job much faster.
"""

import sys
import time
from operator import itemgetter

import dryas

DAMPING, ROUNDS = 0.85, 20
first, second = itemgetter(0), itemgetter(1)

rows = dryas.read_csv(sys.argv[1:], header=False, comment="#", partitions=4)
edges = rows.map(lambda row: (row[0], row[1])).distinct().cache()
nodes = edges.flat_map(lambda edge: edge).distinct().cache()
count = nodes.count()
degrees = edges.group_by(first).map(lambda g: (g.key, g.count()))
links = edges.join(degrees, first).map(lambda p: (p[0][0], p[0][1], 1 / p[1][1])).cache()

for strategy in "hash", "tree", "hierarchical":

    def one_round(ranks, strategy=strategy):
        votes = links.join(ranks, first).map(lambda p: (p[0][1], p[0][2] * p[1][1])).cache()
        base = (1 - DAMPING * votes.sum(second)) / count  # which spreads the sinks' rank too
        by_node = votes.concat(nodes.map(lambda node: (node, 0.0))).group_by(
            first, strategy=strategy
        )
        return by_node.map(lambda g: (g.key, base + DAMPING * g.sum(second)))

    started = time.perf_counter()
    ranks = dryas.iterate(one_round, nodes.map(lambda n: (n, 1 / count)), max_rounds=ROUNDS).state
    print(strategy, *ranks.max(key=second), f"{time.perf_counter() - started:.2f} s")
