"""Stimuli: from the pairs' images to their edits, for the conditions."""
