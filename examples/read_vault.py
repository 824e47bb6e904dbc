"""Decrypt a vault without contextsync, following docs/protocol.md. It needs cryptography, zstandard and Git.

    git clone --bare URL vault.git
    python read_vault.py vault.git > history.jsonl

The passphrase comes from CONTEXTSYNC_PASSPHRASE, or a prompt. Each line is one conversation.
"""

import base64
import getpass
import hashlib
import json
import os
import subprocess
import sys
import unicodedata
from collections.abc import Iterator
from typing import Any

import zstandard
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

Json = dict[str, Any]
NONCE = bytes(12)


def records(repository: str, branch: str, passphrase: str) -> Iterator[Json]:
    def read(path: str) -> bytes:
        return subprocess.check_output(["git", f"--git-dir={repository}", "cat-file", "blob", f"{branch}:{path}"])

    vault = json.loads(read("vault.json"))
    n, r, p, salt = *(vault["scrypt"][name] for name in "nrp"), base64.b64decode(vault["scrypt"]["salt"])
    require(vault["format"] == 1 and n <= 2**18 and (r, p) == (8, 1), "vault.json has an unknown format")
    identity = f"contextsync\n1\n{vault['vault_id']}\n{vault['epoch']}"
    wrapping = AESGCM(Scrypt(salt, 32, n, r, p).derive(unicodedata.normalize("NFKC", passphrase).encode()))
    key = wrapping.decrypt(
        NONCE, base64.b64decode(vault["wrapped_key"]), f"{identity}\n{n}\n{r}\n{p}\n{salt.hex()}".encode()
    )

    def unseal(sealed: bytes, generation: str, path: str) -> bytes:
        cipher = AESGCM(HKDF(SHA256(), 32, sealed[:32], b"contextsync file key").derive(key))
        padded = cipher.decrypt(NONCE, sealed[32:], f"{identity}\n{generation}\n{path}".encode())
        return padded[4 : 4 + int.from_bytes(padded[:4], "big")]

    manifest = json.loads(zstandard.decompress(unseal(read("manifest"), "", "manifest")))
    require(manifest["vault_hash"] == hashlib.sha256(read("vault.json")).hexdigest(), "vault.json was changed")
    require("moved_to" not in manifest, f"the vault has moved to {manifest.get('moved_to')}")
    for device, log in manifest["devices"].items():
        previous = bytes(32)
        for number in range(log.get("shards", 0)):
            sealed = read(path := f"shards/{device}/{number // 100}/{number}.shard")
            payload = unseal(sealed, manifest["generation"], path)
            require(payload[:32] == previous, f"{path} is out of place")
            previous = hashlib.sha256(sealed).digest()
            yield from map(json.loads, zstandard.decompress(payload[32:]).splitlines())
        require(previous.hex() == log.get("last_hash", "0" * 64), f"the log of {log['name']} is incomplete")


def conversations(everything: list[Json]) -> Iterator[Json]:
    by_kind = {kind: [r for r in everything if r["record"] == kind] for kind in ("put", "drop", "forget", "clear")}
    require(sum(map(len, by_kind.values())) == len(everything), "a record is of an unknown kind")
    merged: dict[str, Json] = {}
    for put in by_kind["put"]:
        name = put["conversation"]
        digest = sha256("conversation", name["provider"], name["id"], name.get("qualifier", ""))[:32]
        drops = [drop for drop in by_kind["drop"] if drop["copy"] == put["copy"]]
        forgets = [
            f for f in by_kind["forget"] if f["conversation"] == digest and f["id"] not in put.get("cleared", [])
        ]
        banned = {forget.get("message") for forget in forgets}.union(*(drop["messages"] for drop in drops))
        if None in banned:
            continue
        own = merged.setdefault(digest, {"name": name, "headers": [], "messages": {}})
        bare = {field: value for field, value in put["header"].items() if field not in ("title", "details")}
        header = bare if record_id(digest, "") in banned else put["header"]
        if not drops:
            markers = header.get("title", "").count("[REDACTED:")
            own["headers"].append(((header.get("revision", 0), put["rules"], tie(bare), markers, tie(header)), header))
        for message in put.get("messages", []):
            if record_id(digest, message["key"]) not in banned:
                markers = message["text"].count("[REDACTED:")
                rank = (message.get("revision", 0), put["rules"], markers, message["position"], tie(message))
                own["messages"].setdefault(message["key"], []).append((rank, message))
    for own in merged.values():
        messages = sorted(map(best, own["messages"].values()), key=lambda m: (m["position"], "kind" in m))
        if messages:
            yield own["name"] | best(own["headers"]) | {"messages": messages}


def best(variants: list[tuple[Any, Json]]) -> Json:
    return max(variants, key=lambda variant: variant[0], default=(None, {}))[1]


def tie(value: Json) -> str:
    return sha256(json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False))


def record_id(digest: str, key: str) -> str:
    return digest[:8] + sha256("message", digest, key)[:12]


def sha256(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()


def require(condition: bool, complaint: str) -> None:
    if not condition:
        sys.exit(f"Stopped: {complaint}.")


if __name__ == "__main__":
    secret = os.environ.get("CONTEXTSYNC_PASSPHRASE") or getpass.getpass("Passphrase: ")
    for conversation in conversations(list(records(sys.argv[1], [*sys.argv[2:], "contextsync"][0], secret))):
        print(json.dumps(conversation))
