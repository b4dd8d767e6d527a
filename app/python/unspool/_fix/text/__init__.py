"""Source files, edits of them, and patches."""
