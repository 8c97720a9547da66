"""Datasets: from files as they were downloaded to a manifest of images and identities."""
