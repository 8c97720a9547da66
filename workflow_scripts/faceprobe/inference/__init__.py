"""Inference: from requests to raw answers. It knows images and prompts, and nothing of faces."""
