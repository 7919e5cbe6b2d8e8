"""Dataset readers, augmentation and batches. Opening a dataset does not import JAX."""
