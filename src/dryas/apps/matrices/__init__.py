"""The product of two matrices, by Fox's algorithm."""
