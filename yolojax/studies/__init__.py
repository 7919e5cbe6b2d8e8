"""Experiments, the sweeps that run them, and their tables. Importing this imports no JAX."""

from yolojax.studies.experiment import Experiment, Rescored
from yolojax.studies.results import load_results
from yolojax.studies.sweep import run_experiment

__all__ = ["Experiment", "Rescored", "load_results", "run_experiment"]
