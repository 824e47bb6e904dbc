"""The nonce is fixed, so everything rests on fresh salts."""

import json

from support.devices import PASSPHRASE, cli
from sync_protocol.sealing import SALT_BYTES
from sync_protocol.vault import VaultFile, new_key


def test_every_seal_has_a_fresh_salt_and_so_its_own_key():
    key = new_key("0" * 32, 1)
    sealed = [key.seal(b"the same", generation="g", path="p") for _ in range(200)]
    assert len({data[:SALT_BYTES] for data in sealed}) == len({data[SALT_BYTES:] for data in sealed}) == 200


def test_every_wrap_has_a_fresh_salt():
    key = new_key("0" * 32, 1)
    wraps = [json.loads(VaultFile.wrap(key, PASSPHRASE).encode()) for _ in range(20)]
    assert len({wrap["scrypt"]["salt"] for wrap in wraps}) == len({wrap["wrapped_key"] for wrap in wraps}) == 20


def test_a_new_vault_costs_a_guesser_the_documented_scrypt(repo):
    cli("sync", "init", "--repo", repo, env={"CONTEXTSYNC_PASSPHRASE": PASSPHRASE}, as_process=True)
    cost = json.loads(repo.files()["vault.json"])["scrypt"]
    assert (cost["n"], cost["r"], cost["p"]) == (2**17, 8, 1)
