"""Report: from metrics to what people read."""
