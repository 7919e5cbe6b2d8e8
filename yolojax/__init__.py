"""Compare box losses by training YOLOv3 in JAX."""
