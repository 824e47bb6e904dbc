import subprocess
import time
from contextlib import contextmanager

from support.devices import COMMAND


def eventually(condition, patience=60):
    """The patience only bounds a failure. Nothing here measures speed."""
    deadline = time.monotonic() + patience
    while not (outcome := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.1)
    return outcome


@contextmanager
def serving(*arguments, port=0, env=None):
    """Start a server on a free port, and yield the address that it prints."""
    command = [*COMMAND, *arguments, "--port", str(port)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, env=env) as process:
        try:
            yield process.stdout.readline().split()[-1]
        finally:
            process.terminate()
