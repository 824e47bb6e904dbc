"""Read and write one device's chain of shards."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

from msgspec.structs import replace

from contextsync.sync.remote import Remote
from contextsync.sync.vault_state import LogPosition
from sync_protocol.encoding import file_hash
from sync_protocol.errors import DamageError
from sync_protocol.manifest import Log
from sync_protocol.records import Record
from sync_protocol.sealing import VaultKey, compress
from sync_protocol.shards import MAX_SHARD_BYTES, Shard, cut_into_shards, open_shard, seal_shard, shard_path

_COMPRESSING_AHEAD = 2
_LARGEST_FRAME_BYTES = 480_000
"""Git cannot resume within a file, so each must pass over a link that drops after about 600 KB."""


@dataclass(frozen=True)
class Generation:
    """The shards of one generation, in one commit."""

    remote: Remote
    commit: str
    key: VaultKey
    id: str

    def open(self, paths: Sequence[str]) -> Iterator[tuple[Shard, str] | DamageError]:
        """Yield each shard with its hash, or what is wrong with it."""
        for path, sealed in zip(paths, self.remote.read(self.commit, paths, MAX_SHARD_BYTES), strict=True):
            try:
                if sealed is None:
                    raise DamageError(f"{path} is missing")
                yield open_shard(sealed, self.key, generation=self.id, path=path), file_hash(sealed)
            except DamageError as error:
                yield error

    def follow(self, device: str, start: LogPosition, log: Log) -> Iterator[tuple[Shard, LogPosition]]:
        """Yield the shards after a position, each with the position after it. Raises DamageError at a break."""
        position = start
        for opened in self.open([shard_path(device, number) for number in range(start.shards, log.shards)]):
            if isinstance(opened, DamageError):
                raise opened
            shard, shard_hash = opened
            if shard.previous_hash != position.last_hash:
                raise DamageError(f"{shard.path} does not follow the shard before it")
            position = LogPosition(position.shards + 1, shard_hash, self.commit)
            yield shard, position
        if (position.shards, position.last_hash) != (log.shards, log.last_hash):
            raise DamageError(f"the log of device {log.name} does not end where the manifest says")

    def check(self, device: str, start: LogPosition, log: Log) -> None:
        deque(self.follow(device, start, log), maxlen=0)


@dataclass
class Appender:
    """Seals records as the next shards of a log."""

    key: VaultKey
    generation: str
    device: str
    log: Log
    size: int = 0

    def files(self, records: Iterable[Record]) -> Iterator[tuple[str, bytes]]:
        for frame in frames_of(records):
            path = shard_path(self.device, self.log.shards)
            sealed = seal_shard(
                frame, self.key, generation=self.generation, path=path, previous_hash=self.log.last_hash
            )
            self.log = replace(self.log, shards=self.log.shards + 1, last_hash=file_hash(sealed))
            self.size += len(sealed)
            yield path, sealed


def frames_of(records: Iterable[Record]) -> Iterator[bytes]:
    """Compress each shard in a thread while the next is read, since zstandard releases the GIL."""
    with ThreadPoolExecutor(_COMPRESSING_AHEAD) as pool:
        running: deque[Future[list[bytes]]] = deque()
        for batch in cut_into_shards(records):
            running.append(pool.submit(_frames, batch))
            if len(running) > _COMPRESSING_AHEAD:
                yield from running.popleft().result()
        for future in running:
            yield from future.result()


def _frames(batch: bytes) -> list[bytes]:
    """Halve a batch that compresses badly, down to single records."""
    frame = compress(batch)
    if len(frame) <= _LARGEST_FRAME_BYTES:
        return [frame]
    middle = len(batch) // 2
    cut = batch.rfind(b"\n", 0, middle) + 1 or batch.find(b"\n", middle) + 1
    return [frame] if cut == len(batch) else [*_frames(batch[:cut]), *_frames(batch[cut:])]
