"""Pure Flax modules and their weight loaders."""
