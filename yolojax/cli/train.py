"""`yolojax train`"""

import json
import os
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import tyro

from yolojax import process
from yolojax.cli import console
from yolojax.cli.cluster import Cluster
from yolojax.cli.overrides import Overrides, given
from yolojax.config import Config, Source, override
from yolojax.data.fitness import open_for_training
from yolojax.data.records import Dataset
from yolojax.recipes import RecipeName, default_recipe, recipe
from yolojax.training.run_folder import Result, RunFolder


@dataclass(frozen=True, kw_only=True)
class Train:
    """Train one detector and score it. The same command continues an interrupted run."""

    out: Path
    """The run's folder."""
    recipe: Literal["auto"] | RecipeName = "auto"
    """The settings that the other flags change. auto is quick on a CPU, and otherwise full."""
    json: bool = False
    """Print the result as one JSON object."""
    profile: Path | None = None
    """A folder for a profiler trace of ten steps, which XProf or Perfetto opens."""
    cluster: Annotated[Cluster, tyro.conf.arg(name="")] = Cluster()
    overrides: Overrides

    def execute(self) -> int:
        changes = given(self.overrides)
        # The recipe depends on the data's size, so the data's settings come first.
        data_settings = changes.keys() & {*Source._fields, "eval_split"}
        config = override(Config(), {name: changes[name] for name in data_settings})
        dataset = open_for_training(config.source, config.eval_split)
        process.tune_for_jax()
        if changes.get("runtime.deterministic"):
            os.environ.update(process.deterministic_environment())
        with self.cluster.joined():
            result = self._train(dataset, len(dataset.splits[config.train_split]), changes)
        return 0 if result.status == "finished" else 1

    def _train(self, dataset: Dataset, images: int, changes: dict[str, Any]) -> Result:
        import jax

        from yolojax.cli.train_progress import watching
        from yolojax.losses.own import usable_loss
        from yolojax.studies.diagnostics import write_diagnostics
        from yolojax.training import hosts
        from yolojax.training.loop import train
        from yolojax.training.starting_point import starting_point

        name = default_recipe(jax.default_backend()) if self.recipe == "auto" else self.recipe
        config = override(recipe(name, images), changes)
        loss, start = usable_loss(config.loss), starting_point(config.model, dataset.classes)
        run = partial(train, config, self.out, dataset=dataset, start=start, loss=loss)
        if not hosts.is_leader():
            return run()
        console.show_dataset(config.data, dataset)
        devices = f"{jax.device_count()} {jax.default_backend().upper()} device(s)"
        console.say(f"Settings: the {name} recipe for {images:,} images on {devices}")
        console.show_settings(config)
        console.say(f"Network: {start.describe()}")
        with watching(config.steps, self.profile) as on_progress:
            result = run(on_progress=on_progress)
        self._show(result, config)
        write_diagnostics(RunFolder(self.out), loss.spec.title)
        return result

    def _show(self, result: Result, config: Config) -> None:
        if result.collisions:
            console.say(f"Times that an object lost its anchor to another: {result.collisions:,}")
        console.show_truncation(result.truncated_images)
        if self.json:
            details = asdict(result)
            print(json.dumps(details.pop("scores") | details))
        else:
            print(f"{console.describe(result)}  ({result.rules} on {config.eval_split})")
