"""TensorFlow graphs, checkpoints and event files, read with TensorBoard's copy of the schemas."""
