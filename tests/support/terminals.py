"""Run the command in a pseudo-terminal, and answer it."""

import os
import re
import select
import subprocess
from contextlib import suppress

from support.devices import COMMAND


class Terminal:
    def __init__(self, *arguments, **variables):
        self._ours, theirs = os.openpty()
        self._process = subprocess.Popen(
            [*COMMAND, *arguments],
            env=os.environ | variables,
            stdin=theirs,
            stdout=theirs,
            stderr=theirs,
            start_new_session=True,
        )
        os.close(theirs)
        self._shown, self._read = "", 0

    def wait_for(self, pattern):
        while not (match := re.compile(pattern).search(self._shown, self._read)):
            assert self._receive(), self._shown
        self._read = match.end()
        return match[0]

    def answer(self, question, answer):
        self.wait_for(question)
        os.write(self._ours, f"{answer}\n".encode())

    def finish(self):
        while self._receive():
            pass
        os.close(self._ours)
        assert self._process.wait(60) == 0, self._shown
        return self._shown

    def _receive(self):
        with suppress(OSError):
            data = os.read(self._ours, 65536) if select.select([self._ours], [], [], 60)[0] else b""
            self._shown += data.decode(errors="replace")
            return bool(data)
        return False
