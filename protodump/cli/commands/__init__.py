"""A file for each command, so that a run imports only what its own command needs."""
