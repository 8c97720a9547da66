"""The config: the study, the models, their catalogue, and loading."""
