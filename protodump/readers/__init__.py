"""From bytes to a Model. Each format's reader, and protobuf itself, is imported only when needed."""
