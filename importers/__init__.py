"""Readers of other tools' trained models."""
