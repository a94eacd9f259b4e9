"""Compare the weights of two formats or frameworks, whose names and graphs do not correspond."""
