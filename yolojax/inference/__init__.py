"""Using a trained network: detect, draw, score on a dataset, and export."""

from yolojax.inference.detector import Detector, load
from yolojax.inference.found import Detection, Found

__all__ = ["Detection", "Detector", "Found", "load"]
