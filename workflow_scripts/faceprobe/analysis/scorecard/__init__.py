"""The scorecard's questions, and the intervals that decide them."""
