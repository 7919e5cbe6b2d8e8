"""Experiments, the sweeps that run them, and their tables. Importing this imports no JAX."""

from yolojax.studies.experiment import Experiment
from yolojax.studies.sweep import run_experiment

__all__ = ["Experiment", "run_experiment"]
