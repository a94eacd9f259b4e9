"""safetensors: a length, a JSON header, and the data."""
