"""Gather differences into edits, and like edits into groups."""
