"""Prints the ten commonest words: dryas run examples/word_count.py BOOKS..."""

import sys

import dryas

words = dryas.read_text(sys.argv[1:]).flat_map(lambda line: line.lower().split())
counts = words.group_by(lambda word: word).map(lambda group: (group.key, group.count()))
for word, count in counts.sort_by(lambda pair: (-pair[1], pair[0])).take(10):
    print(count, word)
