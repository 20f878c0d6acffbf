"""The same work in other libraries, each at its best. They need the `peers` extra."""
