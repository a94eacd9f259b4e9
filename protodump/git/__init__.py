"""Git: revisions as sources, the hooks that git calls, and their installation."""
