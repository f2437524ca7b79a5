"""pagerank_networkx.py EDGES.txt RANKS.csv"""

import sys

import networkx

graph = networkx.read_edgelist(sys.argv[1], create_using=networkx.DiGraph)
ranks = networkx.pagerank(graph, tol=1e-10)
order = sorted(ranks, key=ranks.get, reverse=True)
with open(sys.argv[2], "w") as file:
    file.writelines(["node,rank\n", *(f"{node},{ranks[node]}\n" for node in order)])
