"""Run, or continue, all of an experiment's runs and write the report."""

from collections.abc import Callable, Sequence
from pathlib import Path

from yolojax import storage
from yolojax.studies.experiment import Experiment
from yolojax.studies.hardware import share_out, this_machine
from yolojax.studies.plan import PlannedRun, plan
from yolojax.studies.sweep_folder import Run, SweepFolder
from yolojax.studies.tables import as_csv, as_markdown, by_variant, summarise
from yolojax.studies.workers import Advanced, Ended, run_all


def run_experiment(
    experiment: Experiment, out: str | Path, *, workers: int | None = None
) -> list[Run]:
    """What `yolojax run` does, from Python. It returns all of the folder's runs."""
    folder = SweepFolder(Path(out))
    run_sweep(experiment, plan(experiment), folder, workers, lambda news: None)
    return folder.runs()


def run_sweep(
    experiment: Experiment,
    planned: Sequence[PlannedRun],
    folder: SweepFolder,
    workers: int | None,
    on_news: Callable[[Advanced | Ended], None],
) -> None:
    with storage.exclusive(folder.path):
        folder.require_compatible(experiment, planned)
        to_do = folder.remaining(planned)
        # Shares are sized for the whole plan, so that a resumed run adds up its sums as before.
        configs = [run.config for run in planned]
        shares = share_out(this_machine(), configs, workers)[: len(to_do)] if to_do else []
        for run in to_do:
            run.config.images_per_device(shares[0].devices)
        folder.enrol(experiment, planned)
        for news in run_all(to_do, folder.path, shares):
            if isinstance(news, Ended) and news.error:
                folder.folder_of(news.run).fail(news.error)
            on_news(news)
        write_report(folder)


def write_report(folder: SweepFolder) -> None:
    # Matplotlib is slow to import.
    from yolojax import figures
    from yolojax.studies.curves import draw_curves
    from yolojax.studies.diagnostics import draw_diagnostics

    runs = folder.runs()
    storage.write_text(folder.csv_file, as_csv(runs))
    storage.write_text(folder.table_file, as_markdown(summarise(runs, folder.caption())))
    logs = {name: [run.folder.metrics() for run in own] for name, own in by_variant(runs).items()}
    figures.save(draw_curves(logs), folder.curves_file)
    figures.save(draw_diagnostics(logs), folder.diagnostics_file)
