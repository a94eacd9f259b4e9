"""Arithmetic that tools do to weights, a file for each. Importing any of them imports NumPy."""
