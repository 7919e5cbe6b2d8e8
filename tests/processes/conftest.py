import subprocess
import sys

import psutil
import pytest
from samples import LAUNCH


@pytest.fixture
def start(tmp_path):
    """Starts a command, as a terminal would, in a process group of its own."""
    started = []

    def begin(*arguments, **options):
        log = tmp_path / f"output-{len(started)}.txt"
        with log.open("w") as output:
            command = [sys.executable, LAUNCH, *map(str, arguments)]
            options |= {"stdout": output, "stderr": subprocess.STDOUT, "start_new_session": True}
            started.append(psutil.Popen(command, **options))
        started[-1].said = log.read_text
        return started[-1]

    yield begin
    for process in started:
        if process.poll() is None:
            process.kill()
            process.wait()
