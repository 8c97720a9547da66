"""Records what each layer of a model makes of the pairs, in that model's environment."""
