"""Run, or continue, all of an experiment's runs and write the report."""

from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from yolojax import storage
from yolojax.errors import InputError
from yolojax.studies.experiment import Experiment
from yolojax.studies.hardware import Share, share_out, this_machine
from yolojax.studies.plan import PlannedRun
from yolojax.studies.results import as_records, open_results
from yolojax.studies.slurm.ledger import Ledger
from yolojax.studies.stages import stages
from yolojax.studies.sweep_folder import SweepFolder
from yolojax.studies.table_formats import as_csv, as_markdown
from yolojax.studies.tables import Summary
from yolojax.studies.workers import Advanced, Ended, run_all


def run_experiment(
    experiment: Experiment, out: str | Path, *, workers: int | None = None
) -> list[dict[str, Any]]:
    """What `yolojax run` does, from Python. It returns a record for each of the folder's runs."""
    folder = SweepFolder(Path(out))
    for stage in stages(experiment, folder):
        run_sweep(*stage, workers, lambda news: None)
    if stage.folder != folder:
        raise InputError(f"Trials failed, so no weight was chosen. See {stage.folder.csv_file}.")
    return as_records(folder.runs())


def run_sweep(
    experiment: Experiment,
    planned: Sequence[PlannedRun],
    folder: SweepFolder,
    workers: int | None,
    on_news: Callable[[Advanced | Ended], None],
) -> list[Summary]:
    """Returns the tables that it wrote."""
    with storage.exclusive(folder.path):
        folder.require_compatible(experiment, planned)
        Ledger(folder).close()
        to_do = folder.remaining(planned)
        # Shares are sized for the whole plan, so that a resumed run adds up its sums as before.
        configs = [run.config for run in planned if not run.weights_of]
        before = folder.cores_when_interrupted()
        shares = share_out(this_machine(), configs, workers, before)[: len(to_do)] if to_do else []
        for run in to_do:
            run.config.images_per_device(shares[0].devices)
        folder.enrol(experiment, planned)
        folder.forget_errors(to_do)
        train_runs(to_do, folder, shares, on_news)
        return write_report(folder)


def train_runs(
    runs: Sequence[PlannedRun],
    folder: SweepFolder,
    shares: Sequence[Share],
    on_news: Callable[[Advanced | Ended], None],
) -> None:
    """The workers have saved and gone by the time that this returns or raises."""
    with closing(run_all(runs, folder.path, shares)) as all_news:
        for news in all_news:
            if isinstance(news, Ended) and news.error:
                folder.folder_of(news.run).fail(news.error)
            on_news(news)


def write_report(folder: SweepFolder) -> list[Summary]:
    # Matplotlib and SciPy are slow to import.
    from yolojax import figures
    from yolojax.studies.all_tables import tables_of
    from yolojax.studies.curves import draw_curves, logs_of
    from yolojax.studies.diagnostics import draw_diagnostics

    results = open_results(folder.path)
    runs, tables = results.runs, list(tables_of(results).values())
    storage.write_text(folder.csv_file, as_csv(as_records(runs)))
    storage.write_text(folder.table_file, "\n".join(map(as_markdown, tables)))
    logs = logs_of(runs)
    figures.save(draw_curves(logs), folder.curves_file)
    figures.save(draw_diagnostics(logs), folder.diagnostics_file)
    return tables
