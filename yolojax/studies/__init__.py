"""Experiments, the sweeps that run them, and their tables. Only a sweep's workers import JAX."""

from yolojax.studies.experiment import Experiment

__all__ = ["Experiment"]
