"""The metrics of one model, each declared on the function that measures it."""
