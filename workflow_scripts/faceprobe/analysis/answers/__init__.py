"""From tables of raw answers to each model's responses."""
