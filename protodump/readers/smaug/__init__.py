"""SMAUG: a topology, and the params file that holds its weights."""
