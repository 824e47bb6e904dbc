import pytest

from contextsync.importing.redacting import redacted
from contextsync.redaction import Redactor
from contextsync.redaction.fields import redacted_upload
from contextsync.sources.model import Conversation, Tally
from support.fakes import github_token, noise
from sync_protocol.records import ConversationKey, Header, Message

SETTINGS = f"# Settings\nGITHUB={github_token()}\n"


@pytest.mark.parametrize(
    "upload",
    [
        SETTINGS.encode(),
        SETTINGS.encode() + b"\0\0more",
        SETTINGS.encode() + b"caf\xe9",
        SETTINGS.encode("utf-16"),
        SETTINGS.encode("utf-16-le"),
        SETTINGS.encode("utf-16-be"),
    ],
    ids=["UTF-8", "NUL", "Latin-1", "UTF-16", "little-endian", "big-endian"],
)
def test_an_uploaded_text_is_redacted_in_any_encoding(upload):
    assert redacted_upload(upload, Redactor()).startswith(b"# Settings\nGITHUB=[REDACTED:github]\n")


@pytest.mark.parametrize("upload", [b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", b"%PDF-1.7\n\xe2\xe3", b"\0asm\1\0\0\0"])
def test_a_binary_upload_is_kept_as_it_is(upload):
    assert redacted_upload(upload, Redactor()) == upload


def test_details_are_redacted_with_their_names():
    details = {github_token(): "x", "password": noise(12), "asset:1": github_token(), "tags": 'a,"b"'}
    message = Message("m", "user", "Hello", position=0, details=details)
    conversation = Conversation(ConversationKey("jsonl", "c"), Header(details=details), (message,))

    cleaned = redacted(conversation, Redactor(), Tally())

    assert cleaned.messages[0].details == cleaned.header.details
    assert cleaned.header.details == {
        "[REDACTED:github]": "x",
        "password": "[REDACTED:password]",
        "asset:1": "[REDACTED:github]",
        "tags": 'a,"b"',
    }


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("設定ファイルです。データベースの接続情報をここに書いてください。よろしくお願いします。\n", "shift_jis"),
        ("Это файл настроек. Укажите здесь данные для подключения к базе.\n", "cp1251"),
    ],
)
def test_an_upload_in_a_legacy_encoding_keeps_its_words(text, encoding):
    assert redacted_upload(f"{text}DB_PASSWORD={noise(9)}\n".encode(encoding), Redactor()).decode() == (
        f"{text}DB_PASSWORD=[REDACTED:password]\n"
    )


@pytest.mark.parametrize(
    "form", ["DB_PASSWORD='{}'", 'export CONTEXTSYNC_PASSPHRASE="{}"', 'tool --password "{}"', 'ADMIN_PASSWORD = "{}"']
)
@pytest.mark.parametrize(
    "pieces", [("Correct horse ", "battery staple"), ("Xk9<m", "Q2>vLp8"), ("my little ", "secret here")]
)
def test_a_quoted_setting_goes_although_it_reads_like_prose_or_a_placeholder(form, pieces):
    assert Redactor().redact(form.format("".join(pieces))) == form.format("[REDACTED:password]")


@pytest.mark.parametrize(
    "form", ["DB_PASSWORD={}", "mysql -u root -p{} shop", "tool --password={}", "PGPASSWORD={} psql"]
)
@pytest.mark.parametrize(
    "pieces", [("Summer.", "Rain2024"), ("Hunter", "(2024)"), ("blue.", "whale"), ("Tiger", "[lily]x")]
)
def test_a_bare_setting_goes_although_it_reads_like_code(form, pieces):
    assert Redactor().redact(form.format("".join(pieces))) == form.format("[REDACTED:password]")


@pytest.mark.parametrize(
    "code",
    ['PASSWORD=os.environ["PW"]', "DB_PASSWORD=${DB_PASSWORD}", "PASSWORD = settings.password", "PASSWORD=<yours>"],
)
def test_a_setting_that_only_refers_to_a_password_stays(code):
    assert Redactor().redact(code) == code
