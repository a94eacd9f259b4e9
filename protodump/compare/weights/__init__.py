"""Which weights stand for each other. There are two searches, and one of everything else."""
