"""Analysis: from raw answers to metrics."""
