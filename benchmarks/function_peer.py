"""Runs one of `function_cases` whenever it is asked, under PyPy or in Tuplex's environment."""

import os
import pickle
import sys

from benchmarks import function_cases


def in_a_loop(function, records):
    return lambda: [function(record) for record in records]


def in_tuplex(function, records):
    import tuplex

    context = tuplex.Context(
        conf={"webui.enable": False, "executorCount": 0, "driverMemory": "2GB"}
    )
    read = context.text if isinstance(records, str) else context.parallelize  # a path, or a list
    return lambda: read(records).map(function).collect()


if __name__ == "__main__":
    peer, name, *path = sys.argv[1:]
    with os.fdopen(os.dup(1), "wb") as replies:
        os.dup2(2, 1)  # Tuplex writes its log to the standard output
        job = (getattr(function_cases, name), *path) if path else function_cases.case(name)
        run = {"pypy": in_a_loop, "tuplex": in_tuplex}[peer](*job)
        for number, _ in enumerate(sys.stdin):
            results = run()
            pickle.dump(None if number else results, replies)  # only the first is checked
            replies.flush()
