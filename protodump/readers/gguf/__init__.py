"""GGUF, as llama.cpp reads it: metadata, a table of tensors, and their data in blocks."""
