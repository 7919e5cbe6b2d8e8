"""What `run` says of a sweep before it trains, and under --dry-run."""

from collections.abc import Sequence

from yolojax.cli import console
from yolojax.studies.cost import cost_of
from yolojax.studies.experiment import Experiment
from yolojax.studies.plan import PlannedRun, outline, paper_without_data, plan
from yolojax.studies.stages import Stage, stages, trials_of
from yolojax.studies.sweep_folder import SweepFolder, choose_baseline


def announce(stage: Stage) -> list[PlannedRun]:
    """Returns the runs that have yet to end."""
    _, planned, folder = stage
    to_do = folder.remaining(planned)
    for dataset, source in {run.dataset: run.config.data for run in planned}.items():
        console.show_dataset(source, dataset)
    console.say(f"{len(planned)} runs in {folder.path}, {len(to_do)} to go")
    return to_do


def dry_run(experiment: Experiment, folder: SweepFolder) -> None:
    if paper := paper_without_data(experiment):
        choose_baseline(experiment.baseline, [row.name for row in experiment.rows()])
        planned = outline(experiment, paper.classes)
        if experiment.weights:
            print(f"Tuning: {cost_of(outline(trials_of(experiment), paper.classes))}")
        _list_runs(planned, planned)
        console.say(f"No data or weights were checked. With --data, name {paper.data}.")
        return
    for stage in stages(experiment, folder):
        _list_runs(stage.planned, announce(stage))
    if stage.folder != folder:
        reported = folder.remaining(plan(experiment))
        print(f"Then {len(reported)} reported runs, at the chosen weights: {cost_of(reported)}")


def _list_runs(planned: Sequence[PlannedRun], to_do: Sequence[PlannedRun]) -> None:
    trainers, waiting = {run.folder: run.variant for run in planned}, {run.folder for run in to_do}
    for run in planned:
        work = f"{run.config.steps:,} steps of {run.config.batch_size} images"
        state = "to score" if run.weights_of else "to train"
        if run.weights_of:
            work = f"the weights of {trainers[run.weights_of]}"
        print(f"{run.name}: {work}, {state if run.folder in waiting else 'done'}")
    print(f"Training: {cost_of(to_do)}")
