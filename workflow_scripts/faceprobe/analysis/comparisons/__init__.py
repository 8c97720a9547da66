"""Differences between models, between conditions and between groups of pairs."""
