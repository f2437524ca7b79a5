"""align.py SEQUENCES.fa DISTANCES.npy, with parasail on a process for each core."""

import sys
from multiprocessing import Pool

import numpy as np
import parasail

with open(sys.argv[1]) as file:
    sequences = ["".join(each.split("\n")[1:]) for each in file.read().split(">")[1:]]


def row(i):
    profile = parasail.profile_create_16(sequences[i], parasail.nuc44)
    results = (parasail.sw_trace_scan_profile_16(profile, each, 14, 4) for each in sequences[:i])
    marks = (each.traceback.comp for each in results)
    return [1 - each.count("|") / len(each) for each in marks] + [0] * (len(sequences) - i)


if __name__ == "__main__":
    with Pool() as pool:
        lower = np.array(pool.map(row, range(len(sequences)), 8), np.float32)
    np.save(sys.argv[2], lower + lower.T)
