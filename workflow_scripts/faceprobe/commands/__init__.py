"""The commands. Each reads its inputs, calls a stage, and writes the result."""
