"""Probes: from pairs to the requests that each model is asked."""
