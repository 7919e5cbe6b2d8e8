"""Divide a sweep's runs into teams, each of which one worker trains. No result depends on it."""

import math
from collections.abc import Hashable, Sequence

import numpy as np

from yolojax.studies.plan import PlannedRun
from yolojax.training.kinship import input_key

MOST_TOGETHER = 12
"""Each member of a team holds its own copy of the weights."""

Team = list[PlannedRun]


def form_teams(runs: Sequence[PlannedRun], workers: int) -> list[Team]:
    """Runs that share a frozen backbone's maps go together, as far as that leaves no worker idle.

    A run that scores another's weights always stays with that one.
    """
    families: dict[str, Team] = {}
    for run in runs:
        families.setdefault(run.weights_of or run.folder, []).append(run)
    groups: dict[Hashable, list[Team]] = {}
    for folder, family in families.items():
        config, dataset = family[0].config, family[0].dataset
        shared = input_key(config), dataset.fingerprint
        groups.setdefault(shared if config.model.has_frozen_backbone else folder, []).append(family)

    teams = []
    for group in groups.values():
        side_by_side = max(1, workers // len(groups))
        count = side_by_side * math.ceil(len(group) / side_by_side / MOST_TOGETHER)
        for members in np.array_split(range(len(group)), min(count, len(group))):
            teams.append([run for member in members for run in group[member]])
    return teams
