"""The transformers engine, for CPUs and for models that vLLM lacks."""
