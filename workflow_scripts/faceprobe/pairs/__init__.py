"""Pairs: from a manifest and its vectors to the four setups."""
