"""Intervals and tests that allow for pairs of the same people."""
