"""Name what happened to a weight, where a cheap test shows it."""
