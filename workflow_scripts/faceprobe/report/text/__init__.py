"""The report's sentences: the methods, the notes and the summary."""
