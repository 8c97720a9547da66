"""The layouts in which benchmarks list their pairs. docs/benchmarks.md describes each."""
