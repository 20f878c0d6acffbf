"""The commands: each turns parsed arguments into calls, and their results into text."""
