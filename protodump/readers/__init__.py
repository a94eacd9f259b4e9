"""From bytes to a Model. A format is one folder here, and one line of registry.py."""
