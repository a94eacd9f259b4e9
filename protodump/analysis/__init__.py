"""One model understood: its dataflow, its weights and their roles, their real values, and its types."""
