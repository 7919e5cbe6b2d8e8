"""An experiment as the sweeps that it takes: one to choose the box weights, if any, and its own."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from yolojax.config import override
from yolojax.data.splits import TUNING
from yolojax.studies.experiment import WEIGHT, Experiment
from yolojax.studies.plan import PlannedRun, plan, sharing_weights
from yolojax.studies.sweep_folder import SweepFolder


class Stage(NamedTuple):
    experiment: Experiment
    planned: list[PlannedRun]
    folder: SweepFolder


def stages(experiment: Experiment, folder: SweepFolder) -> Iterator[Stage]:
    """Run each before asking for the next. They end early while a trial has no result."""
    planned = plan(experiment)
    if experiment.weights:
        folder.require_compatible(experiment, planned, is_tuned=False)
        tuning = trials_of(experiment)
        trials = Stage(tuning, plan(tuning), SweepFolder(folder.trials))
        trials.folder.require_compatible(tuning, trials.planned)
        yield trials
        if trials.folder.remaining(trials.planned):
            return
        planned = _with_best_weights(experiment, planned, trials)
    folder.require_compatible(experiment, planned)
    yield Stage(experiment, planned, folder)


def trials_of(experiment: Experiment) -> Experiment:
    """Every variant at every weight, scored on images that are held out of the training split."""
    # A paper's rows are named for their losses, so their published weights may give way.
    dropped = {WEIGHT} if experiment.paper else set()
    return Experiment(
        base=override(experiment.base, {"eval_split": TUNING, "seed": 0}),  # Whatever is reported.
        axes={**experiment.axes, WEIGHT: experiment.weights},
        variants={
            name: {setting: value for setting, value in own.items() if setting not in dropped}
            for name, own in experiment.variants.items()
        },
        seeds=experiment.tuning_seeds,
        caption="These trials only choose the weights. Do not report their scores.",
    )


def _with_best_weights(
    experiment: Experiment, planned: list[PlannedRun], trials: Stage
) -> list[PlannedRun]:
    """By mean AP, where a diverged trial counts as 0 and a tie goes to the smaller weight."""
    results = (trials.folder.folder_of(run).result() for run in trials.planned)
    scores = [result.scores["AP"] or 0.0 for result in results if result]
    # A plan runs through seeds, then variants, with the last axis fastest.
    by_variant = np.reshape(scores, (experiment.tuning_seeds, -1, len(experiment.weights))).mean(0)
    trained = dict.fromkeys(
        run.variant for run in planned if run.variant not in experiment.rescored
    )
    scores_of = dict(zip(trained, by_variant, strict=True))
    scores_of |= {name: scores_of[each.of] for name, each in experiment.rescored.items()}

    def tuned(run: PlannedRun) -> PlannedRun:
        own = scores_of[run.variant]
        config = override(run.config, {WEIGHT: experiment.weights[own.argmax()]})
        return replace(run, config=config, is_undecided=not np.ptp(own))

    return sharing_weights(map(tuned, planned))
