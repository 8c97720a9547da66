"""The config: the study and its sections, the models, their catalogue, and the loader."""
