"""Run two models on the same inputs, and find what makes their outputs differ."""
