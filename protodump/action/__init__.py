"""The GitHub Action. Its inputs arrive in the environment, so none is ever read as shell code."""
