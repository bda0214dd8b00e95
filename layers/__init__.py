"""Keras layers and tensor functions."""
