"""The training loop, its optimiser and checkpoints, and evaluation."""
