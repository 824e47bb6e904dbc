import ast
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sync_protocol
from support.parsers import KEY, SEEDS, fuzz_one
from sync_protocol.errors import DamageError, NewerFormatError
from sync_protocol.records import ConversationKey, Header, Message, Put
from sync_protocol.sealing import VaultKey, compress, padded_size
from sync_protocol.shards import TARGET_SHARD_BYTES, Shard, cut_into_shards
from sync_protocol.vault import VaultFile


@settings(max_examples=300)
@given(st.binary(max_size=40))
def test_any_bytes_are_accepted_or_refused_as_a_protocol_error(data):
    fuzz_one(data)


def test_a_newer_format_asks_for_an_upgrade():
    with pytest.raises(NewerFormatError):
        VaultFile.parse(SEEDS[0].replace(b'"format":1', b'"format":2'))
    with pytest.raises(NewerFormatError):
        Shard("p", "", compress(SEEDS[2].replace(b'"rules"', b'"novel":1,"rules"'))).records()


@pytest.mark.parametrize(
    ("key", "generation", "path"),
    [
        (KEY, "other", "p"),
        (KEY, "g", "other"),
        (VaultKey("1" * 32, 1, bytes(32)), "g", "p"),
        (VaultKey("0" * 32, 2, bytes(32)), "g", "p"),
    ],
)
def test_a_sealed_file_opens_only_in_its_own_place(key, generation, path):
    sealed = KEY.seal(b"payload", generation="g", path="p")
    assert KEY.open(sealed, generation="g", path="p") == b"payload"
    with pytest.raises(DamageError):
        key.open(sealed, generation=generation, path=path)


def test_padding_hides_exact_sizes_cheaply():
    assert [padded_size(size) for size in (4, 257, 1000, 1_000_000)] == [256, 272, 1024, 1_015_808]
    assert all(size <= padded_size(size) <= size * 1.12 for size in range(256, 70_000, 7))


def test_a_long_conversation_is_cut_into_shards_and_loses_nothing():
    messages = tuple(Message(str(n), "user", "x" * 10_000, n) for n in range(1000))
    batches = list(cut_into_shards([Put("c", "d", ConversationKey("p", "i"), 1, Header(), messages)]))
    assert len(batches) > 2
    assert max(map(len, batches)) <= TARGET_SHARD_BYTES
    assert (
        tuple(m for batch in batches for put in Shard("p", "", compress(batch)).records() for m in put.messages)
        == messages
    )


def test_the_protocol_package_does_no_io():
    imported = set()
    for source in Path(sync_protocol.__file__).parent.glob("*.py"):
        for node in ast.walk(ast.parse(source.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                imported |= {
                    name.partition(".")[0]
                    for name in ([node.module] if hasattr(node, "module") else [a.name for a in node.names])
                }
    assert "cryptography" in imported
    assert imported.isdisjoint(
        {"contextsync", "os", "pathlib", "sqlite3", "git", "subprocess", "socket", "time", "datetime"}
    )
