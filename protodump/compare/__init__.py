"""Two Models to a Diff: pair them, list the differences, group them, apply the policy. run.py has the steps."""
