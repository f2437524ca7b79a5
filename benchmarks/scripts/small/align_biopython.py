"""align_biopython.py TWO.fa DISTANCES.npy"""

import sys

import numpy as np
from Bio.Align import PairwiseAligner, substitution_matrices

with open(sys.argv[1]) as file:
    a, b = ("".join(each.split("\n")[1:]) for each in file.read().split(">")[1:])
aligner = PairwiseAligner(mode="local", open_gap_score=-14, extend_gap_score=-4)
aligner.substitution_matrix = substitution_matrices.load("NUC.4.4")
best = aligner.align(a, b)[0]
np.save(sys.argv[2], (1 - best.counts().identities / best.length) * (1 - np.eye(2)))
