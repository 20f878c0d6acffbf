"""The physical model of a rig, for the built-in data and for pre-training."""
