"""Each stage's driver: find what the store lacks, run the worker, read the store."""
