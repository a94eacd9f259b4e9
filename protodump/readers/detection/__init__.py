"""Tell formats apart by content. A successful parse proves nothing: most protos parse as most others."""
