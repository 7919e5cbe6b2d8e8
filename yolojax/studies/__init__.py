"""Experiments, the sweeps that run them, and their tables. Importing this imports no JAX."""

from yolojax.studies.experiment import Experiment
from yolojax.studies.measurement import Measurement
from yolojax.studies.paper import Paper
from yolojax.studies.reduction import reduced
from yolojax.studies.results import load_results
from yolojax.studies.sweep import run_experiment
from yolojax.studies.variants import Rescored

__all__ = [
    "Experiment",
    "Measurement",
    "Paper",
    "Rescored",
    "load_results",
    "reduced",
    "run_experiment",
]
