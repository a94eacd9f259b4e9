"""A graph understood: its dataflow, its layers, its stored tensors, and what its ops do."""
