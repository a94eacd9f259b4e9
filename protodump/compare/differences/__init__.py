"""List what differs between paired things, and what has no partner. This is the proof behind "same"."""
