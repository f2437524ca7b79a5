"""Measures the bright spots in each image of a folder: python examples/images.py FOLDER"""

import io
import sys
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage

import dryas

THRESHOLD = 128


def measure(file):
    grey = np.asarray(Image.open(io.BytesIO(file.data)).convert("L"))
    bright = grey > THRESHOLD
    _, spots = ndimage.label(bright)
    return {"image": Path(file.path).name, "spots": spots, "area": int(bright.sum())}


def has_failed(outcome):
    return isinstance(outcome, dryas.Failure)


outcomes = dryas.read_files(f"{sys.argv[1]}/*.png").try_map(measure, timeout=60).cache()
measured = outcomes.filter(lambda outcome: not has_failed(outcome))
measured.write_csv("spots.csv")

print(measured.sum(lambda image: image["spots"]), "spots in", measured.count(), "images")
for failure in outcomes.filter(has_failed):
    print(f"could not read {Path(failure.record.path).name}: {type(failure.error).__name__}")
