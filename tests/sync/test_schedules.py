import pytest

from support import schedules

pytestmark = pytest.mark.long


@pytest.mark.parametrize("first", range(0, 24, 8))
def test_random_schedules_agree_with_the_model(first):
    for seed in range(first, first + 8):
        schedules.run(seed)


@pytest.mark.parametrize(
    ("rule", "broken"),
    [
        ("sync_protocol.merge.Bans.allows", lambda *_: True),
        ("contextsync.library.changes.outbox.count_missing", lambda *_: 0),
    ],
)
def test_the_schedules_notice_a_broken_rule(rule, broken, monkeypatch):
    monkeypatch.setattr(rule, broken)
    with pytest.raises(AssertionError):
        for seed in range(60):
            schedules.run(seed)
