"""What every part may use, and which knows nothing of models: errors, limits, registries, processes, saving."""
