"""Where in a model identity can be read, and where it is lost."""
