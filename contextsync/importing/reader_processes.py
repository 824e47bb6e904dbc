"""Read a large batch of stores on several cores."""

import gc
import os
import queue
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from contextsync.base.streams import batches, frame, unframe
from contextsync.importing.reader import Batch, Encoded, read_here

_MOST_READERS = 4
"""Each takes about 60 MB."""
_PARCEL_BYTES = 512 << 10
_QUEUED_PARCELS = 24


_ENCODED = msgspec.msgpack.Decoder(Encoded)


def read_in_subprocesses(batch: Batch) -> Iterator[Encoded]:
    """Distribute the jobs round-robin, and yield events in job order."""
    count = min(_MOST_READERS, os.cpu_count() or 1, len(batch.jobs))
    with ExitStack() as running:
        shares = [replace(batch, jobs=batch.jobs[first::count]) for first in range(count)]
        streams = [running.enter_context(_subprocess(share)) for share in shares]
        for place in range(len(batch.jobs)):
            for event in streams[place % count]:
                yield event
                if event.ends_job:
                    break


@contextmanager
def _subprocess(batch: Batch) -> Iterator[Iterator[Encoded]]:
    """Yield the same events as read_here, from a subprocess. If it dies, the remaining jobs run here."""
    # multiprocessing would run the calling script again, and a thread would share one core.
    package_parent = str(Path(__file__).parents[2])
    # It takes its jobs before the slow import, so that the next process can be started meanwhile.
    beginning = f"import sys; jobs = sys.stdin.buffer.read(); sys.path.append({package_parent!r})"
    program = f"{beginning}; from {__name__} import serve; serve(jobs)"
    process = subprocess.Popen(
        [sys.executable, "-P", "-c", program], stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    )

    def events() -> Iterator[Encoded]:
        assert process.stdout
        finished = 0
        for event in unframe(process.stdout, _ENCODED):
            finished += event.ends_job
            yield event
        yield from read_here(replace(batch, jobs=batch.jobs[finished:]))

    with process:
        try:
            assert process.stdin
            with suppress(BrokenPipeError), process.stdin:
                process.stdin.write(msgspec.msgpack.encode(batch))
            yield events()
        finally:
            process.kill()


def serve(jobs: bytes) -> None:
    gc.freeze()
    gc.set_threshold(50_000)
    batch = msgspec.msgpack.decode(jobs, type=Batch)
    # Buffered whatever PYTHONUNBUFFERED says, since a signal can cut an unbuffered write short.
    pipe = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # Keep a plug-in's printing out of the event stream.
    # The queue lets reading go on while the parent waits for another reader's job.
    frames: queue.Queue[bytes] = queue.Queue(_QUEUED_PARCELS)

    def send() -> None:
        try:
            while data := frames.get():
                pipe.write(data)
            pipe.flush()
        finally:
            os._exit(0)

    sender = threading.Thread(target=send, daemon=True)
    sender.start()
    for parcel in batches(map(frame, read_here(batch)), len, most_bytes=_PARCEL_BYTES):
        frames.put(b"".join(parcel))
    frames.put(b"")
    sender.join()
