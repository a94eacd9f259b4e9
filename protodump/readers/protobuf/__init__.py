"""What all protobuf formats share: the wire scan, the text forms, and fields as plain data."""
