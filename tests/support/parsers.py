"""Feed any bytes to the vault's parsers, which may only accept them or raise ProtocolError.

For a coverage-guided run, install atheris and, from tests/: python -m support.parsers -max_total_time=300
"""

import sys
from contextlib import nullcontext, suppress

if __name__ == "__main__":
    import atheris

with atheris.instrument_imports(include=["sync_protocol"]) if __name__ == "__main__" else nullcontext():
    from sync_protocol.errors import ProtocolError
    from sync_protocol.manifest import unseal_manifest
    from sync_protocol.sealing import VaultKey, compress
    from sync_protocol.shards import open_shard
    from sync_protocol.vault import VaultFile

KEY = VaultKey("0" * 32, 1, bytes(32))
SEEDS = [
    b'{"format":1,"vault_id":"%b","epoch":1,"scrypt":{"n":2,"r":8,"p":1,"salt":"AA=="},"wrapped_key":"%b"}'
    % (b"0" * 32, b"A" * 64),
    b'{"version":1,"generation":"%b","generation_began":1,"vault_hash":"","devices":{"%b":{"name":"a","shards":1}}}'
    % (b"0" * 32, b"1" * 32),
    b'{"record":"put","copy":"c","device":"d","conversation":{"provider":"p","id":"i"},"rules":1,"header":{},'
    b'"messages":[{"key":"k","role":"user","text":"t","position":0}]}\n{"record":"forget","id":"f","conversation":"c"}',
]


def parse_all(data):
    """Sealing the bytes first gets them past the cipher, as a key holder's would."""
    with suppress(ProtocolError):
        vault = VaultFile.parse(data)
        if vault.scrypt.n <= 16:
            vault.unwrap("passphrase")
    for payload in (data, compress(data)):
        with suppress(ProtocolError):
            unseal_manifest(KEY.seal(payload, generation="", path="manifest"), KEY)
        with suppress(ProtocolError):
            open_shard(KEY.seal(bytes(32) + payload, generation="g", path="p"), KEY, generation="g", path="p").records()
    with suppress(ProtocolError):
        unseal_manifest(data, KEY)


def fuzz_one(data):
    """Splice the input into a sound document, since coverage cannot see inside msgspec."""
    parse_all(data)
    if len(data) > 3:
        seed = SEEDS[data[0] % len(SEEDS)]
        parse_all(seed[: data[1]] + data[3:] + seed[data[1] + data[2] % 16 :])


if __name__ == "__main__":
    atheris.Setup(sys.argv, fuzz_one)
    atheris.Fuzz()
