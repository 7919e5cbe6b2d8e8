"""What a sweep leaves on disk: an index of its runs, their folders, and the report."""

from collections.abc import Sequence, Set
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NamedTuple

from yolojax import storage
from yolojax.config import settings
from yolojax.errors import InputError, suggest
from yolojax.loss_names import parse_loss
from yolojax.studies.experiment import WEIGHT, Experiment
from yolojax.studies.paper import Paper
from yolojax.studies.plan import PlannedRun, loss_fingerprint
from yolojax.training.run_folder import Result, RunFolder


class Run(NamedTuple):
    variant: str
    seed: int
    folder: RunFolder
    result: Result | None

    @property
    def status(self) -> str:
        if self.result:
            return self.result.status
        return "failed" if self.folder.error_file.exists() else "unfinished"

    @property
    def has_detections(self) -> bool:
        return self.status == "finished" and self.folder.scored_file.exists()

    def score(self, name: str) -> float | None:
        return self.result.scores.get(name) if self.result else None


class Tuning(NamedTuple):
    """How each variant's box weight was chosen."""

    weights: tuple[float, ...]
    seeds: int
    undecided: list[str]
    """The variants whose trials scored the same at every weight."""


def choose_baseline(wanted: str | None, variants: Sequence[str]) -> str:
    if wanted is not None and wanted not in variants:
        raise InputError(f"The baseline {wanted!r} is no variant. {suggest(wanted, variants)}")
    return variants[0] if wanted is None else wanted


def _require_base(experiment: Experiment, earlier: Run, names: Set[str]) -> None:
    """What another row's name stands for is no freedom of this one's."""
    then, base = settings(earlier.folder.config()), settings(experiment.base)
    shown = {WEIGHT} if experiment.paper else set()  # A paper's table has each row's weight.
    for name in sorted(name for name in names - shown if then[name] != base[name]):
        raise InputError(
            f"{earlier.folder.path} holds a run whose {name} was {then[name]}, and not "
            f"{base[name]}. Restore that, or use another --out."
        )


@dataclass(frozen=True)
class SweepFolder:
    path: Path

    @property
    def index_file(self) -> Path:
        return self.path / "sweep.json"

    @property
    def csv_file(self) -> Path:
        return self.path / "results.csv"

    @property
    def table_file(self) -> Path:
        return self.path / "table.md"

    @property
    def curves_file(self) -> Path:
        return self.path / "curves.png"

    @property
    def diagnostics_file(self) -> Path:
        return self.path / "diagnostics.png"

    @property
    def trials(self) -> Path:
        return self.path / "_tuning"  # No variant's folder is named like this.

    def folder_of(self, run: PlannedRun) -> RunFolder:
        return RunFolder(self.path / run.folder)

    def remaining(self, planned: Sequence[PlannedRun]) -> list[PlannedRun]:
        return [run for run in planned if self.folder_of(run).result() is None]

    def cores_when_interrupted(self) -> int | None:
        """Those of the last run to start on a CPU, unless every listed run has ended or failed."""
        runs = self.runs()
        if not any(run.status == "unfinished" for run in runs):
            return None
        records = (run.folder.record() for run in runs if run.folder.has_work())
        launches = [each["launches"][-1] for each in records]
        last = max(launches, key=lambda launch: launch["time"], default=None)
        return last["cores"] if last and last["devices"][0] == "cpu" else None

    def forget_errors(self, runs: Sequence[PlannedRun]) -> None:
        """Runs that are to be tried again are waiting, and no longer failed."""
        for run in runs:
            self.folder_of(run).error_file.unlink(missing_ok=True)

    def _index(self) -> storage.Record:
        return storage.read_record(self.index_file) if self.index_file.exists() else {}

    def caption(self) -> str:
        return self._index()["caption"]

    def baseline(self) -> str | None:
        return self._index().get("baseline")

    def paper(self) -> Paper | None:
        stored = self._index().get("paper")
        return stored and Paper(**stored)

    def is_reduced(self) -> bool:
        return self._index().get("is_reduced", False)

    def tuning(self) -> Tuning | None:
        stored = self._index().get("tuning")
        return stored and Tuning(tuple(stored["weights"]), stored["seeds"], stored["undecided"])

    def runs(self) -> list[Run]:
        """Every run that the folder lists, variant by variant."""
        return [
            Run(variant, int(seed), folder := RunFolder(self.path / place), folder.result())
            for variant, seeds in self._index().get("variants", {}).items()
            for seed, place in seeds.items()
        ]

    def require_compatible(
        self, experiment: Experiment, planned: Sequence[PlannedRun], *, is_tuned: bool = True
    ) -> None:
        """All that shares a table must differ only along the axes, in the seed and by tuning.

        `is_tuned` is False while the planned runs' weights have yet to be chosen.
        """
        outputs = self.csv_file, self.table_file, self.curves_file, self.diagnostics_file
        storage.refuse_foreign(self.index_file, outputs)
        earlier_runs = [run for run in self.runs() if run.folder.has_work()]
        before = self.tuning() if earlier_runs else None
        now = (experiment.weights, experiment.tuning_seeds) if experiment.weights else None
        if earlier_runs and (before and before[:2]) != now:
            was = (
                f"--weights {before.weights} and --tuning-seeds {before.seeds}"
                if before
                else "none"
            )
            raise InputError(
                f"Every row must have the same tuning, and the runs in {self.path} had {was}. "
                "Restore that, or use another --out."
            )
        unchosen = set() if is_tuned else {WEIGHT}
        for run in planned:
            self.folder_of(run).require_same(run.config, run.dataset, run.digests, unchosen)
        by_variant = {run.variant: run for run in planned}
        by_data = {run.dataset.fingerprint: run for run in planned}
        own_settings = self._index().get("own_settings", {})
        for earlier in earlier_runs:
            if peer := by_variant.get(earlier.variant):
                free = {"seed", *unchosen}
            else:
                peer = by_data.get(earlier.folder.fingerprint(), planned[0])
                free = {"seed", *experiment.axes, *([WEIGHT] if experiment.weights else [])}
                free |= set(own_settings.get(earlier.variant, ()))
                _require_base(experiment, earlier, peer.own_settings - free)
                free |= peer.own_settings
            earlier.folder.require_same(peer.config, peer.dataset, peer.digests, free)
        self._require_same_losses(planned, earlier_runs)
        kept = (run.variant for run in earlier_runs)
        choose_baseline(experiment.baseline, list(dict.fromkeys([*by_variant, *kept])))

    @staticmethod
    def _require_same_losses(planned: Sequence[PlannedRun], earlier_runs: Sequence[Run]) -> None:
        """A user's loss must not stand for two formulas, even in variants that are not planned."""
        specs = (parse_loss(run.config.loss) for run in planned)
        own = {spec.family: spec for spec in specs if spec.file}
        current = {parse_loss(run.config.loss).title: run.digests.get("loss") for run in planned}
        for folder in (run.folder for run in earlier_runs if own):
            earlier = parse_loss(folder.config().loss)
            if earlier.family not in own:
                continue
            if earlier.title not in current:
                spec = own[earlier.family]._replace(options=earlier.options)
                current[earlier.title] = loss_fingerprint(spec)
            if current[earlier.title] != folder.record()["files"].get("loss"):
                raise InputError(
                    f"{folder.path} holds a run of {earlier.title}, which has changed since. "
                    "Use another --out, or give the new loss another name."
                )

    def enrol(self, experiment: Experiment, planned: Sequence[PlannedRun]) -> None:
        """List the planned runs, along with every earlier one that did any work."""
        variants: dict[str, dict[int, str]] = {}
        for earlier in self.runs():
            places = variants.setdefault(earlier.variant, {})
            if earlier.folder.has_work():
                places[earlier.seed] = earlier.folder.path.relative_to(self.path).as_posix()
        for run in planned:
            variants.setdefault(run.variant, {})[run.config.seed] = run.folder
        index = {name: dict(sorted(places.items())) for name, places in variants.items() if places}
        stored = self._index()
        baseline = experiment.baseline or stored.get("baseline")
        undecided = {run.variant for run in planned if run.is_undecided}
        undecided |= set((stored.get("tuning") or {}).get("undecided", ())) - {
            run.variant for run in planned
        }
        tuning = Tuning(tuple(experiment.weights), experiment.tuning_seeds, sorted(undecided))
        record = {
            "caption": experiment.caption,
            "baseline": baseline if baseline in index else None,
            "tuning": tuning._asdict() if tuning.weights else None,
            "paper": experiment.paper and asdict(experiment.paper),
            "is_reduced": experiment.is_reduced,
            "own_settings": stored.get("own_settings", {})
            | {run.variant: sorted(run.own_settings) for run in planned},
            "variants": index,
        }
        storage.write_record(self.index_file, record)
