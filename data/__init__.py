"""Text to batches of word ids, in NumPy."""
