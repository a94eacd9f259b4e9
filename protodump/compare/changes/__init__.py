"""What a comparison finds, as data."""
