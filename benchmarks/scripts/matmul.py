"""matmul.py A.npy B.npy C.npy, with NumPy."""

import sys

import numpy as np

np.save(sys.argv[3], np.load(sys.argv[1]) @ np.load(sys.argv[2]))
