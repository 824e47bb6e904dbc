import base64
import json
import string

import pytest

from contextsync.redaction import Redactor
from support.fakes import ALNUM, HEX, armour, github_token, jwt, key_lines, noise

redact = Redactor().redact

TOKENS = [
    github_token(),
    "github" + "_pat_" + noise(22) + "_" + noise(59),
    "gl" + "pat-" + noise(20),
    "sk-" + "ant-api03-" + noise(93) + "AA",
    "sk-" + "proj-" + noise(120, ALNUM + "_-"),
    "sk-" + noise(48),
    "AK" + "IA" + noise(16, string.ascii_uppercase + "234567"),
    "AI" + "za" + noise(35),
    "xo" + "xb-" + noise(12, string.digits) + "-" + noise(24),
    "sk" + "_live_" + noise(24),
    "hf" + "_" + noise(34),
    "np" + "m_" + noise(36),
    "SG" + "." + noise(22) + "." + noise(43),
    "do" + "p_v1_" + noise(64, HEX),
    "hv" + "s." + noise(90),
    noise(10, "123456789") + ":AA" + noise(33),
    "AGE-SECRET" + "-KEY-1" + noise(58, string.ascii_uppercase + string.digits),
    jwt(),
]
SURROUNDINGS = [
    "{}",
    "use {} here",
    "我的密钥是{}请保管好",
    "ключ{}тут",
    "キーは「{}」です",
    '{{"a":"line\\n{}\\n"}}',
    "https://example.com/?next=%2F&x={}&y=1",
    "\x1b[31m{}\x1b[0m",
    "(`{}`)",
]


@pytest.mark.parametrize("token", TOKENS, ids=range(len(TOKENS)))
def test_a_providers_token_goes_and_its_surroundings_stay(token):
    for template in SURROUNDINGS:
        before, after = template.format("\0").split("\0")
        result = redact(template.format(token))
        assert result.startswith(before + "[REDACTED:"), template
        assert result.endswith("]" + after), template
        assert token[-12:] not in result


PLACES_FOR_ANY_PASSWORD = [
    "DB_PASSWORD={}",
    "export PGPASSWORD={} && psql",
    'password = "{}"',
    "password: {}\nuser: app",
    "  POSTGRES_PASSWORD: {}",
    '{{"password": "{}", "user": "app"}}',
    '"{{\\"password\\":\\"{}\\"}}"',
    "'passwd' => '{}',",
    'db_pass: str = "{}"',
    'os.environ["SMTP_PASS"] = "{}"',
    "spring.datasource.password={}",
    "Server=db;User Id=sa;Password={};Encrypt=true",
    "Driver=x;Uid=sa;Pwd={};",
    "host=db user=app password={} dbname=shop",
    "jdbc:mysql://db/shop?user=app&password={}&ssl=true",
    "postgres://app:{}@db.internal:5432/shop",
    "redis://:{}@cache:6379",
    "app:{}@tcp(db:3306)/shop",
    "<password>{}</password>",
    '<add key="DbPassword" value="{}" />',
    "- name: DB_PASSWORD\n  value: {}",
    "password: |\n  {}",
    "tool --password {} --verbose",
    "tool --db-password={}",
    "mysql -u root -p{} shop",
    "sshpass -p {} ssh -p 22 host",
    "docker login -u app -p {} registry",
    "redis-cli -h cache -a {} ping",
    "curl -s -u admin:{} https://example.com",
    "CREATE USER app IDENTIFIED BY '{}';",
    "ALTER ROLE app WITH PASSWORD '{}';",
    "requirepass {}",
    "machine example.com login app password {}",
    "ENV DB_PASSWORD {}",
    "DB_PASSWORD=${{DB_PASSWORD:-{}}}",
    "設定はPASSWORD={}です",
]
PASSWORDS = ["swordfish", "hunter" + "2", "Tr0ub4dor" + "&3", "p@ss" + "W0rd!x", noise(24)]


@pytest.mark.parametrize("place", PLACES_FOR_ANY_PASSWORD)
def test_a_password_is_known_by_its_place(place):
    for password in PASSWORDS:
        assert redact(place.format(password)) == place.format("[REDACTED:password]")


@pytest.mark.parametrize(
    "place",
    [
        "my password is {}.",
        "数据库密码是{}，不要告诉别人",
        "密码：{}",
        "пароль: {} спасибо",
        "パスワードは{}です",
        "password={}然后重启",
        "define('DB_PASSWORD', '{}');",
        'user.setPassword("{}");',
        'os.getenv("DB_PASSWORD", "{}")',
        "connect(user='app', password='{}')",
        'if password == "{}":',
        "**Password:** {}",
    ],
)
def test_prose_and_code_give_away_a_password_that_is_no_word(place):
    for password in PASSWORDS[1:]:
        assert redact(place.format(password)) == place.format("[REDACTED:password]")


@pytest.mark.parametrize(
    "place",
    [
        "API_KEY={}",
        "aws_secret_access_key = {}",
        'const apiKey: string = "{}";',
        '{{"client_secret":"{}"}}',
        "SECRET_KEY_BASE={}",
        "DATADOG_KEY={}",
        "auth_token: {}",
        "//host/:_authToken={}",
        "https://example.com/cb?access_token={}&state=1",
        "AccountName=a;AccountKey={};EndpointSuffix=core",
        "X-API-Key: {}",
        "PRIVATE-TOKEN: {}",
        "Authorization: Bearer {}",
        "curl -H 'authorization: token {}' x",
        '{{"Authorization": "{}"}}',
        "Cookie: theme=dark; sid={}; lang=en",
        "Set-Cookie: id={}; Path=/; HttpOnly",
        "tool --token {} run",
        "aws configure set aws_secret_access_key {}",
        "the API key is {}",
        "https://{}@git.example.com/a.git",
        "https://s3.example.com/o?X-Amz-Signature={}",
        "https://hooks.slack.com/services/{}",
    ],
)
def test_a_generated_secret_is_known_by_its_name(place):
    for secret in (noise(40), noise(32, HEX), noise(40, seed=1), noise(64, HEX)):
        result = redact(place.format(secret))
        assert result in {
            place.format(f"[REDACTED:{kind}]") for kind in ("secret", "authorization", "cookie", "token", "webhook")
        }


def test_basic_credentials_and_a_password_with_spaces():
    basic = base64.b64encode(b"app:" + b"swordfish").decode()
    assert redact(f"Authorization: Basic {basic}") == "Authorization: Basic [REDACTED:authorization]"
    assert redact('passphrase = "' + "correct horse battery" + '"') == 'passphrase = "[REDACTED:password]"'


def test_a_password_may_look_a_little_like_code():
    for password in ("abc(" + "defZx9kq", "my_secret" + "_123"):
        assert redact(f"password={password}") == "password=[REDACTED:password]"


def test_a_long_value_goes_whole():
    assert redact(f"API_KEY={noise(5000)} next") == "API_KEY=[REDACTED:secret] next"


def test_a_discord_webhook_keeps_only_its_host():
    hook = "https://discord.com/api/webhooks/"
    assert redact(f"{hook}{noise(18, string.digits)}/{noise(68)} ok") == f"{hook}[REDACTED:webhook] ok"


BEGIN, END, LINES = armour("BEGIN"), armour("END"), key_lines()
WHOLE = "\n".join([BEGIN, *LINES, END])


@pytest.mark.parametrize(
    "key",
    [
        WHOLE,
        WHOLE.replace("\n", "\r\n"),
        WHOLE.replace("\n", " "),
        WHOLE.replace("\n", "\n    "),
        WHOLE.replace("\n", "\n> "),
        WHOLE.replace("\n", '\\n" +\n  "'),
        json.dumps(WHOLE)[1:-1],
        json.dumps(json.dumps(WHOLE))[3:-3].replace("/", "\\/"),
        WHOLE.replace("RSA ", ""),
        WHOLE.replace("RSA ", "OPENSSH "),
        "\n".join([BEGIN, "Proc-Type: 4,ENCRYPTED", "DEK-Info: AES-128-CBC,00FF", "", *LINES, END]),
        "\n".join([BEGIN, *LINES[:3], LINES[3][:9]]),
        "\\n".join([BEGIN, *LINES[:3]]),
        "\n".join([*LINES[2:], END]),
        "\n".join(["MIIEow" + "IBAAKCAQEA" + noise(48), *LINES]),
        base64.b64encode(WHOLE.encode()).decode(),
    ],
    ids=range(16),
)
def test_a_private_key_goes_however_it_is_cut_or_escaped(key):
    assert redact(f"这是:\n{key}\n\nWhy does it fail?") == "这是:\n[REDACTED:private-key]\n\nWhy does it fail?"


@pytest.mark.parametrize(
    "path",
    [
        "/home/{}/code/a.py",
        "open /Users/{}/Library",
        "C:\\Users\\{}\\AppData",
        '"C:\\\\Users\\\\{}\\\\x"',
        "file:///home/{}/a",
        "/mnt/c/Users/{}/a",
        "路径是/home/{}/项目",
        "~/.claude/projects/-home-{}-shop",
    ],
)
def test_the_user_name_leaves_a_home_path(path):
    assert redact(path.format("mkowalski")) == path.format("[REDACTED:user]")
