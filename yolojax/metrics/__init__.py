"""Detections and truths in, average precision out. NumPy in float64; nothing here imports JAX."""
