"""What the search for weights within a graph and the one across formats have in common."""
