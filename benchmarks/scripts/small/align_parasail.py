"""align_parasail.py TWO.fa DISTANCES.npy"""

import sys

import numpy as np
import parasail

with open(sys.argv[1]) as file:
    a, b = ("".join(each.split("\n")[1:]) for each in file.read().split(">")[1:])
marks = parasail.sw_trace_scan_16(a, b, 14, 4, parasail.nuc44).traceback.comp
np.save(sys.argv[2], (1 - marks.count("|") / len(marks)) * (1 - np.eye(2)))
