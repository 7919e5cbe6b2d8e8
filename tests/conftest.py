import os
import signal
from pathlib import Path

import jax
import pytest
from hypothesis import settings
from samples import read, write_voc

from yolojax.cli import main
from yolojax.process import collect_less_often

collect_less_often()
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts deaf to it.
os.environ["JAX_PLATFORMS"] = "cpu"  # For the commands that tests start, too.
jax.config.update("jax_platforms", "cpu")
jax.config.update("jax_num_cpu_devices", 4)
jax.config.update("jax_numpy_rank_promotion", "raise")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

UNOPTIMISED = "jax_disable_most_optimizations"


def pytest_addoption(parser):
    parser.addoption("--optimised", action="store_true", help="compile exactly as users do")


def pytest_configure(config):
    os.environ["PYTHONWARNINGS"] = ",".join(config.getini("filterwarnings"))  # For commands.
    # Toy runs are mostly compilation, and the rest about halves that.
    if config.getoption("--optimised"):
        return
    os.environ[UNOPTIMISED.upper()] = "1"
    jax.config.update(UNOPTIMISED, True)


@pytest.fixture(scope="session", autouse=True)
def _own_caches(tmp_path_factory):
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))
    os.environ["JAX_COMPILATION_CACHE_DIR"] = str(tmp_path_factory.mktemp("compiled"))


@pytest.fixture
def optimised():
    """For a test that spends its time in compiled code."""
    before = jax.config.values[UNOPTIMISED]
    jax.config.update(UNOPTIMISED, False)
    yield
    jax.config.update(UNOPTIMISED, before)


@pytest.fixture(scope="session")
def shared():
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("the real data and outside reference values in ../shared are absent")
    return folder


@pytest.fixture(scope="session")
def pets(tmp_path_factory):
    """A small dataset, read from Pascal VOC files."""
    return read(write_voc(tmp_path_factory.mktemp("pets")), "train", "val")


@pytest.fixture
def status(capsys):
    def ask(folder="out"):
        capsys.readouterr()
        code = main(["status", str(folder)])
        return code, [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]

    return ask
