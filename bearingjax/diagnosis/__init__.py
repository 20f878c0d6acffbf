"""A verdict on one recording of a machine that no model has seen."""
