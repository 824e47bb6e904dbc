from unittest.mock import Mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from contextsync.errors import ContextSyncError
from contextsync.redaction import Redactor
from contextsync.redaction.rules import headers
from contextsync.redaction.rules.built_in import RULES
from contextsync.redaction.scanner import Scanner
from support.fakes import armour, github_token, jwt, key_lines, noise

PIECES = [
    *[
        "password",
        "API_KEY",
        "token",
        "Cookie",
        "Authorization",
        "Bearer ",
        "mysql ",
        "-p",
        "--",
        "://",
        "/home/",
    ],
    *["=", ": ", " ", "\n", '"', "'", "\\", "@", ";", "/", "a", "é", "密", "\x1a", "[REDACTED:x]", "hunter2"],
    *["|", "\n|---|\n", ",", " is ", "密码", "**", "keys", "«", "&"],
    *[github_token(), jwt(), noise(30), armour("BEGIN"), armour("END"), key_lines()[0]],
]
texts = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=14).map("".join)


@settings(max_examples=400)
@given(texts)
def test_redacting_twice_changes_nothing(text):
    once = Redactor().redact(text)
    assert Redactor().redact(once) == once


@settings(max_examples=100)
@given(texts)
def test_the_prefilter_agrees_with_running_every_rule(text):
    assert Redactor().redact(text) == Scanner(lambda _: RULES).redact(text)


def test_a_value_cut_inside_a_character_leaves_valid_text():
    for padding in range(290, 302):
        assert Redactor().redact(f'password="{"x1" * 10}{"密" * padding}" end').endswith('password]" end')


def test_a_users_pattern_replaces_its_match_or_its_secret_group():
    redact = Redactor([r"ACME-\d{4}", r"pin (?P<secret>\d+)"]).redact
    assert redact("ACME-1234, pin 99, ACME-x") == "[REDACTED:custom], pin [REDACTED:custom], ACME-x"


def test_an_alternative_without_the_secret_group_is_replaced_whole():
    redact = Redactor([r"ACME-\d+|pin (?P<secret>\d+)"]).redact
    assert redact("ACME-1, pin 99") == "[REDACTED:custom], pin [REDACTED:custom]"


def test_a_list_of_harmless_cookies_is_read_once(monkeypatch):
    reading = Mock(wraps=headers._COOKIE)
    monkeypatch.setattr(headers, "_COOKIE", reading)
    Redactor().redact("cookie=a=b; " * 200)
    assert 0 < reading.match.call_count < 400


@pytest.mark.parametrize(("pattern", "cause"), [("(sesame", "not a valid"), ("(sesame)*", "empty string")])
def test_a_bad_pattern_is_named_by_number_and_never_quoted(pattern, cause):
    with pytest.raises(ContextSyncError, match=f"pattern 2 .*{cause}") as refusal:
        Redactor(["fine", pattern])
    assert "sesame" not in str(refusal.value)
