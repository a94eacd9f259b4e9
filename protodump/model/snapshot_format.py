"""What the reader and the printer of snapshots share. Every later release must read every version."""

VERSION_KEY = "protodump_snapshot"
VERSION = 1
# In place of a category, for an attribute that is compared as a constant or a type.
RESTATED = "restated"
