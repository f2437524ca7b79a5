"""What outlasts a run: sealed, replicated datasets, and checkpoints."""
