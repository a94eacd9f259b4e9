"""A tensor's numbers, and views of them. Importing any of these imports NumPy."""
