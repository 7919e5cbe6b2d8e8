"""`yolojax train`"""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

from yolojax import process
from yolojax.cli import console
from yolojax.cli.overrides import Overrides, given
from yolojax.config import Config, Source, override
from yolojax.data.fitness import open_for_training
from yolojax.metrics.scoring import HEADLINE_SCORES
from yolojax.recipes import RecipeName, default_recipe, recipe
from yolojax.training.run_folder import Result, RunFolder


@dataclass(frozen=True, kw_only=True)
class Train:
    """Train one detector and score it. The same command continues an interrupted run."""

    out: Path
    """The run's folder."""
    recipe: Literal["auto"] | RecipeName = "auto"
    """The settings that the other flags change. auto is small on a CPU, and otherwise full."""
    json: bool = False
    """Print the result as one JSON object."""
    overrides: Overrides

    def execute(self) -> int:
        changes = given(self.overrides)
        # The recipe depends on the data's size, so the data's settings come first.
        data_settings = changes.keys() & {*Source._fields, "eval_split"}
        config = override(Config(), {name: changes[name] for name in data_settings})
        dataset = open_for_training(config.source, config.eval_split)
        process.tune_for_jax()
        import jax

        from yolojax.losses.own import usable_loss
        from yolojax.studies.diagnostics import write_diagnostics
        from yolojax.training.loop import train
        from yolojax.training.starting_point import starting_point

        name = default_recipe(jax.default_backend()) if self.recipe == "auto" else self.recipe
        images = len(dataset.splits[config.train_split])
        config = override(recipe(name, images), changes)
        loss, start = usable_loss(config.loss), starting_point(config.model, dataset.classes)
        console.show_dataset(config.data, dataset)
        devices = f"{jax.local_device_count()} {jax.default_backend().upper()} device(s)"
        console.say(f"Settings: the {name} recipe for {images:,} images on {devices}")
        console.show_settings(config)
        console.say(f"Network: {start.describe()}")

        with console.progress_bars() as bars:
            bar = bars.add_task("training", total=config.steps, start=False)

            def on_progress(step: int, line: dict[str, Any] | None) -> None:
                console.advance(bars, bar, step)
                if line:
                    bars.update(bar, description=f"loss {line['loss']:.2f}")
                if line and "AP" in line:
                    scores = console.format_scores({name: line[name] for name in HEADLINE_SCORES})
                    console.say(f"step {step}: {scores}")

            result = train(
                config, self.out, dataset=dataset, start=start, loss=loss, on_progress=on_progress
            )
        self._show(result, config)
        write_diagnostics(RunFolder(self.out), loss.spec.title)
        return 0 if result.status == "finished" else 1

    def _show(self, result: Result, config: Config) -> None:
        if result.collisions:
            console.say(f"Times that an object lost its anchor to another: {result.collisions:,}")
        console.show_truncation(result.truncated_images)
        if self.json:
            details = asdict(result)
            print(json.dumps(details.pop("scores") | details))
        else:
            print(f"{console.describe(result)}  ({result.rules} on {config.eval_split})")
