"""Entry points for a checkout: the studies and the benchmark."""
