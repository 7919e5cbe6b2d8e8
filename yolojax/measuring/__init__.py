"""Carry out a `Measurement`: time networks, and score them if they have weights and data."""
