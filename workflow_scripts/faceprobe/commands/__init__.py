"""The commands that look after a study: check, plan, status, demo and init."""
