"""PyTorch's graphs, as live objects. They have no file of their own."""
