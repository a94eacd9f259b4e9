"""The forms that a weight may have in another model. Importing any of these imports NumPy."""
