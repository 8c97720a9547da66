"""What knows nothing of a study: errors, digests, atomic writes, progress, limits and images."""
