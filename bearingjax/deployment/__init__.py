"""Trained models on new recordings, in this package or as ONNX."""
