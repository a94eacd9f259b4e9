"""Two Models to a Diff: normalise, pair, list the differences, group them, apply the policy."""
