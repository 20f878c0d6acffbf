"""A config in, a run folder out. Only this package reads a ConfigDict."""
