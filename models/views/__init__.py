"""The three views of a stack, and their fusion."""
