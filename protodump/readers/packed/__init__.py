"""Checkpoints in which a quantizer stored each weight as several tensors. There is a file for each method."""
