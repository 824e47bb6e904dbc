"""Random days with rules and forgets. Once a device knows of one, nothing that it covers leaves that device."""

import os
import random

import pytest

from support.devices import PASSPHRASE, Device, sync
from support.sessions import Session, checkout

pytestmark = [pytest.mark.long, pytest.mark.remote("memory")]

PROJECTS, WORDS = ("shop", "payroll", "diary"), ("marzipan", "quokka")
STEPS = {"talk": 9, "sync": 7, "rule": 1, "forget": 1, "rebuild": 1, "rotate": 1, "join": 1}


class Laptop:
    def __init__(self, folder, repo, passphrase):
        self.device = Device(folder).join(repo, passphrase)
        self.sessions = {
            name: Session(folder, f"{folder.name}-{name}", checkout(folder / name, f"acme/{name}")) for name in PROJECTS
        }
        self.rules, self.said = set(), {}


@pytest.mark.parametrize("seed", range(int(os.environ.get("SCHEDULES", "3"))))
def test_what_a_device_knows_to_be_private_never_leaves_it(repo, tmp_path, seed):
    dice, passphrase = random.Random(seed), PASSPHRASE
    laptops = [Laptop(tmp_path / f"laptop{number}", repo, passphrase) for number in range(2)]
    in_vault, sent, owed, witness = set(), set(), set(), Device(tmp_path / "witness").join(repo)

    def exchange(laptop):
        laptop.device.imports.agents("claude-code", laptop.device.folder)
        laptop.device.sync.push()
        in_vault.update(laptop.rules)
        for token, project in laptop.said.items():
            if project not in in_vault:
                sent.add(token)
            if project in laptop.rules:
                owed.discard(token)
            elif project not in in_vault:
                owed.add(token)
        sync(witness)
        arrived = set(str(witness.everything()).replace("'", " ").split())
        assert {token for other in laptops for token in other.said} & arrived <= sent
        assert in_vault.isdisjoint(arrived & set(WORDS))
        return arrived

    for step in range(30):
        laptop, project, [action] = (
            dice.choice(laptops),
            dice.choice(PROJECTS),
            dice.choices([*STEPS], [*STEPS.values()]),
        )
        if action == "talk":
            laptop.sessions[project].ask(f"token{step}")
            laptop.sessions[project].reply(dice.choice(WORDS))
            laptop.said[f"token{step}"] = project
        elif action == "rule" and project != "shop":
            laptop.device.removals.set_local_only(project=dice.choice([project, str(laptop.device.folder / project)]))
            laptop.rules.add(project)
            owed -= {token for token, name in laptop.said.items() if name == project}
        elif action == "forget":
            laptop.device.removals.forget_matching((word := dice.choice(WORDS)).upper())
            laptop.rules.add(word)
        elif action == "rebuild":
            laptop.device.paths.library.unlink()
            laptop.device.join(repo, passphrase)
        elif action == "join":
            laptops.append(Laptop(tmp_path / f"laptop{len(laptops)}", repo, passphrase))
        elif action == "rotate":
            exchange(laptop)
            laptop.device.sync.rotate(passphrase := f"{PASSPHRASE} {step}")
            for other in {witness, *(other.device for other in laptops)} - {laptop.device}:
                other.sync.unlock(passphrase)
        else:
            exchange(laptop)
    assert owed <= [exchange(laptop) for laptop in laptops][-1]
