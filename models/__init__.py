"""The encoder, the two models built on it, and their objectives."""
