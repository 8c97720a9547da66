"""Embedding: from images to unit vectors."""
