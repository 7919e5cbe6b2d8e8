"""Where the weights that `model.pretrained` names are. Importing this does not import JAX."""

import functools
import re
from pathlib import Path

from yolojax.errors import InputError

_HUB_NAME = re.compile(r"[\w-][\w.-]*/[\w.-]+")
_FILE_NAME = re.compile(r".*\.(weights|safetensors|conv\.\d+)")
_PICKLES = (".pth", ".pt", ".bin", ".ckpt", ".pkl", ".tar")


def locate(name: str) -> Path:
    """A file or run folder. A Hugging Face model is downloaded once, into that library's cache."""
    path = Path(name).expanduser()
    if path.suffix.lower() in _PICKLES:
        raise InputError(
            f"{name} is a PyTorch pickle, which can run code when opened. "
            "Use the model's .safetensors file."
        )
    if (path / "model.safetensors").is_file():
        return path / "model.safetensors"
    if path.exists():
        return path
    is_local = _FILE_NAME.fullmatch(name) or (path.parent.is_dir() and path.parent.name != "timm")
    if is_local or not _HUB_NAME.fullmatch(name):
        raise InputError(
            f"There is no file or run folder {name!r}. Correct model.pretrained; "
            "a Hugging Face name looks like timm/resnet18.a1_in1k."
        )
    return _download(name)


def timm_config(weights: Path) -> Path | None:
    file = weights.with_name("config.json")
    return file if weights.suffix == ".safetensors" and file.is_file() else None


@functools.cache
def _download(name: str) -> Path:
    from huggingface_hub import hf_hub_download  # Slow to import.

    try:
        hf_hub_download(name, "config.json")
        return Path(str(hf_hub_download(name, "model.safetensors")))
    except (OSError, ValueError) as error:
        raise InputError(
            f"{name!r} is no local path, and cannot be fetched from Hugging Face "
            f"({type(error).__name__}). Check the name and the connection, or download its "
            "model.safetensors and config.json elsewhere and name their folder."
        ) from None
