"""Pinned Python environments, and workers in them."""
