"""`yolojax train`"""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

from yolojax import process
from yolojax.cli import console
from yolojax.cli.overrides import Overrides, given
from yolojax.config import Config, override
from yolojax.data.sources import open_for_training
from yolojax.recipes import RecipeName, default_recipe, recipe
from yolojax.training.run_folder import SCORE_NAMES, Result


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
        source, train_split, eval_split = (
            changes.get(name, getattr(Config(), name))
            for name in ("data", "train_split", "eval_split")
        )
        dataset = open_for_training(source, train_split, eval_split)
        process.tune_for_training()
        import jax

        from yolojax.training.loop import train

        name = default_recipe(jax.default_backend()) if self.recipe == "auto" else self.recipe
        images = len(dataset.splits[train_split])
        config = override(recipe(name, images), changes)
        console.show_dataset(source, dataset)
        devices = f"{jax.local_device_count()} {jax.default_backend().upper()} device(s)"
        console.say(f"Settings: the {name} recipe for {images:,} images on {devices}")
        console.show_settings(config)

        with console.progress_bars() as bars:
            bar = bars.add_task("training", total=config.steps, start=False)

            def on_progress(step: int, line: dict[str, Any] | None) -> None:
                console.advance(bars, bar, step)
                if line:
                    bars.update(bar, description=f"loss {line['loss']:.2f}")
                if line and "AP" in line:
                    scores = console.format_scores({name: line[name] for name in SCORE_NAMES})
                    console.say(f"step {step}: {scores}")

            result = train(config, self.out, dataset=dataset, on_progress=on_progress)
        self._show(result, config)
        return 0 if result.status == "finished" else 1

    def _show(self, result: Result, config: Config) -> None:
        if result.collisions:
            console.say(f"Times that an object lost its anchor to another: {result.collisions:,}")
        if result.truncated_images:
            console.say(f"Images that reached nms.max_detections: {result.truncated_images:,}")
        if self.json:
            details = asdict(result)
            print(json.dumps(details.pop("scores") | details))
        else:
            print(f"{console.describe(result)}  (COCO protocol on {config.eval_split})")
