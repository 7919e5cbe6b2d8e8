"""Write a trained network as Darknet's three files."""

from pathlib import Path

from yolojax import storage
from yolojax.config import ModelConfig
from yolojax.errors import InputError
from yolojax.models.darknet.cfg_writer import write_cfg
from yolojax.models.darknet.weights import write_weights
from yolojax.training.trained import Trained


def export(trained: Trained, out: Path) -> list[Path]:
    """NAME.weights, NAME.cfg and NAME.names, none of which may exist yet."""
    if trained.config.model.coding != ModelConfig().coding:
        raise InputError(
            "Darknet's [yolo] layer has only sigmoid centres and logistic classes, unlike this "
            "run's model.centres or model.classes. Use the run's folder with eval and detect."
        )
    name = str(out).removesuffix(".weights").removesuffix(".cfg")
    weights, cfg, names = files = [Path(name + suffix) for suffix in (".weights", ".cfg", ".names")]
    if out.is_dir():
        raise InputError(f"{out} is a folder. Name a file, such as {out / 'model.weights'}.")
    if taken := [file for file in files if file.exists()]:
        raise InputError(f"{taken[0]} exists already. Remove it, or use another --out.")
    with storage.writing(weights) as stream:
        write_weights(stream, trained.model, trained.variables)
    storage.write_text(cfg, write_cfg(trained.model, trained.anchors, trained.config.size))
    storage.write_text(names, "".join(f"{' '.join(n.splitlines())}\n" for n in trained.classes))
    return files
