"""Recordings: file formats, manifests, public data sets, splits and windows."""
