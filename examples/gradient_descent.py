"""Fits a logistic regression by gradient descent: python examples/gradient_descent.py TABLE"""

import sys

import numpy as np

import dryas

RATE = 2.0


def gradient(weights, batch):
    """Of the loss over some rows, each of which has the features and then the label."""
    features, labels = batch[:, :-1], batch[:, -1]
    predicted = 1 / (1 + np.exp(-(features @ weights)))
    return features.T @ (predicted - labels)


table = dryas.read_csv(sys.argv[1])
examples = table.map(lambda row: (1.0, row.dose, row.age, row.cured))  # 1.0 is for the intercept
count = table.count()


def step(weights):
    gradients = examples.map_batches(lambda batch: [gradient(weights, batch)], releases_gil=True)
    return weights - RATE * gradients.sum() / count


def has_settled(old, new):
    return np.abs(new - old).max() < 1e-5


fit = dryas.iterate(step, np.zeros(3), until=has_settled, max_rounds=1000)
print("converged" if fit.converged else "stopped", "after", fit.rounds, "rounds")
print("intercept {:.2f}, dose {:.2f}, age {:.2f}".format(*fit.state))
