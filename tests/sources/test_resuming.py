"""Wherever a log is cut, reading it in pieces gives exactly what reading it whole does."""

import random

import pytest

from support.generated_logs import FORMATS, random_session
from support.logs import ResumedReading

SEEDS = range(12)


@pytest.mark.parametrize("provider", FORMATS)
def test_a_resumed_reading_equals_a_whole_one(tmp_path, provider):
    times_resumed = 0
    for seed in SEEDS:
        rng, form, home = random.Random(seed), FORMATS[provider](), tmp_path / str(seed)
        reading, chance = ResumedReading(provider, home / form.file), rng.choice([0.05, 0.2, 0.5])
        for file, line in random_session(form, rng):
            cut = rng.choice([len(line), len(line) - 1, rng.randrange(1, len(line))])
            write(home / file, line[:cut])
            if rng.random() < chance:
                reading.read()
                reading.assert_same_as_whole()
            write(home / file, line[cut:])
        reading.read()
        reading.assert_same_as_whole()
        [(_, _, messages)] = reading.conversations.values()
        assert len(messages) > 10
        times_resumed += reading.times_resumed
    assert times_resumed > len(SEEDS) * 2


def write(file, data):
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("ab") as log:
        log.write(data)
