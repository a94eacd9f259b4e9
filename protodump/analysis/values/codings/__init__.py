"""The steps from stored numbers to real ones, as views. Importing any of them imports NumPy."""
