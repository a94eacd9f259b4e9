"""What the reader and the printer of snapshots share. Every later release must read every version."""

VERSION_KEY = "protodump_snapshot"
VERSION = 1
