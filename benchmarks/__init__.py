"""Side-by-side comparisons of speed. docs/speed.md has their method and their figures."""
