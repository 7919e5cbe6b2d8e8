"""Reads a list of Python expressions from stdin, and prints how each ends under a memory cap."""

import contextlib
import io
import json
import resource
import sys

import cv2  # noqa: F401 - Its libraries are mapped before the cap.
import jax
import numpy as np
import psutil

from yolojax import inference
from yolojax.cli import main
from yolojax.config import Config
from yolojax.errors import InputError
from yolojax.inference.pictures import open_pictures
from yolojax.studies.experiment import Experiment

SPARE_BYTES = 400 * 10**6

NAMES = {
    "yolojax": lambda line: main(line.split()),
    "sweep": lambda **fields: Experiment(base=Config(), **fields),
    "load": inference.load,
    "np": np,
    "open_pictures": open_pictures,
}


def outcome(expression):
    with contextlib.redirect_stderr(said := io.StringIO()), contextlib.redirect_stdout(said):
        try:
            status = eval(expression, NAMES)
        except InputError as error:
            return f"2 error: {error}"
        except MemoryError:
            return "out of memory"
    return f"{status} {said.getvalue().splitlines()[-1]}"


if __name__ == "__main__":
    jax.random.key(0)  # So are JAX's threads.
    cap = psutil.Process().memory_info().vms + SPARE_BYTES
    resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
    print(json.dumps({each: outcome(each) for each in json.load(sys.stdin)}))
