"""From a Model to text, a file for each style. Each printer yields its text in pieces."""
