"""The steps of a study. Each is one record, beside the functions that do its work."""
