"""Connected components, by label propagation: dryas run examples/components.py EDGES.txt"""

import sys
from operator import itemgetter

import dryas

first, second = itemgetter(0), itemgetter(1)

rows = dryas.read_csv(sys.argv[1:], header=False, comment="#", partitions=4)
edges = rows.flat_map(lambda row: [(row[0], row[1]), (row[1], row[0])])


def least_nearby(labels):
    offers = edges.join(labels, first).map(lambda pair: (pair[0][1], pair[1][1]))
    return offers.concat(labels).group_by(first).map(lambda g: (g.key, g.min(second)))


own = edges.map(lambda edge: (edge[0], edge[0])).distinct()
labels = dryas.iterate(
    least_nearby, own, until=lambda old, new: not new.difference(old).count()
).state
sizes = labels.group_by(second).map(lambda g: g.count()).cache()
print(f"{sizes.count()} components; the largest has {sizes.max()} nodes")
