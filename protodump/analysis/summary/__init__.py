"""What is said of a model as a whole: its sizes, costs and types."""
