"""Become the profile's worker, unless the running one takes this process's request."""

import gc
import os
import sys
from contextlib import suppress
from pathlib import Path

from contextsync.base.locks import BusyError, locked
from contextsync.worker import LOCK, NEW

if sys.platform != "win32":
    os.setsid()  # Leave the agent's terminal, so that closing it ends nothing and SSH does not prompt there.
    os.closerange(3, 256)
folder, request = Path(sys.argv[1]), Path(sys.argv[2] + NEW)
os.chdir(folder)  # Leave the agent's folder, or it could not be deleted or unmounted.
while request.exists():
    with suppress(BusyError), locked(folder / LOCK, wait=0.05, busy=""):
        if request.exists():
            gc.disable()  # Imports create many objects but no garbage.
            from contextsync.worker.jobs import work

            gc.freeze()
            gc.enable()
            work(folder, request)
        break
