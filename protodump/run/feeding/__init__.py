"""What both models are fed, in each trial."""
