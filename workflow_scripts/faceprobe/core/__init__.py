"""The code that knows nothing of a study: errors, digests, files, progress, limits and images."""
