"""Many models at once: those of two folders, or of two revisions."""
