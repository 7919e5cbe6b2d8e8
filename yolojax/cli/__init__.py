"""The `yolojax` command. JAX is imported late, so that --help and dry runs start quickly."""

import io
import os
import signal
import sys
from collections.abc import Sequence

import tyro

from yolojax.cli.anchors import Anchors
from yolojax.cli.check_loss import CheckLoss
from yolojax.cli.console import BAD_INPUT, say
from yolojax.cli.data import Data
from yolojax.cli.detect import Detect
from yolojax.cli.eval import Eval
from yolojax.cli.export import Export
from yolojax.cli.plot import Plot
from yolojax.cli.report import Report
from yolojax.cli.run import Run
from yolojax.cli.score import Score
from yolojax.cli.simulate import Simulate
from yolojax.cli.status import Status
from yolojax.cli.train import Train
from yolojax.errors import InputError
from yolojax.interruptions import unwinding_on_sigterm

SIGNALLED = 128
CLOSED_PIPE = 141


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):  # A class's name may be outside the locale.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        command = tyro.cli(
            Run
            | Status
            | Train
            | Report
            | CheckLoss
            | Simulate
            | Plot
            | Eval
            | Score
            | Detect
            | Data
            | Anchors
            | Export,
            prog="yolojax",
            description="Compare box losses by training YOLOv3.",
            args=arguments,
            config=(tyro.conf.DisallowNone, tyro.conf.FlagCreatePairsOff),
        )
        with unwinding_on_sigterm():
            status = command.execute()
        sys.stdout.flush()
        return status
    except InputError as error:
        say(f"error: {error}")
        return BAD_INPUT
    except BrokenPipeError:  # As after `| head`. Python would otherwise flush, and fail, at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return CLOSED_PIPE
    except KeyboardInterrupt as interruption:
        say("Interrupted. Training continues from its last checkpoint under the same command.")
        return SIGNALLED + getattr(interruption, "signal", signal.SIGINT)
