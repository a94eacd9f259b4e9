"""Where bytes come from: the disk, memory, a stream, a git revision or Git LFS. Nothing here knows a format."""
