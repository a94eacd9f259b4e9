"""Follow weights through a rewrite. run.py has the steps."""
