"""Whether an edited program means the same, and whether it is better."""
