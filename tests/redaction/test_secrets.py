import base64
import json
import string
from urllib.parse import quote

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
    "xa" + "i-" + noise(30) + "_" + noise(49),
    "vc" + "p_" + noise(10) + "-" + noise(45),
    "sk-" + "api-" + noise(9) + "_" + noise(109),
    "AQ" + ".Ab8RN6" + noise(44),
    "ll" + "x-" + noise(48),
    "mdb" + "_sa_sk_" + noise(20) + "-" + noise(19),
    "sm" + "_pat_" + noise(16),
    noise(15, "123456789") + "|" + noise(27),
    base64.b64encode(json.dumps({"auths": {"example.com": {"auth": noise(40)}}}).encode()).decode(),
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
    '["CMD", "mysqladmin", "ping", "-p{}"]',
    "Command ['curl', '-u', 'admin:{}', 'https://example.com'] failed",
    '["psql", "--password", "{}"]',
    "ENV.fetch('DB_PASSWORD') {{ '{}' }}",
    '~ password = "[REDACTED:password]" -> "{}"',
    "curl -F 'user[password]={}' example.com",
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
    "DBPASS={}",
    'password = """{}"""',
    "password: «{}»",
    "password：【{}】",
    "password: !!str {}",
    "password={}، شكرا",
    'char password[32] = "{}";',
    'const PASSWORD: &\'static str = "{}";',
    'password <- "{}"',
    'variable "db_password" {{\n  type = string\n  default = "{}"\n}}',
    'add_argument("--password", default="{}")',
    "ParameterKey=DBPassword,ParameterValue={}",
    "https://example.com/?pw=1&password={}",
    "mysql.exe -h db \\\r\n-p{}",
    'curl "https://example.com/?a=1&b=2" -su app:{}',
    "unzip -P {} a.zip",
    "htpasswd -b .htpasswd app {}",
    "net user app {} /add",
    'ConvertTo-SecureString "{}" -AsPlainText',
    "echo '{}' | sudo -S true",
    "echo 'root:{}' | chpasswd",
    "db:5432:shop:app:{}",
    "creds: app:{}",
    "http_proxy=app:{}@proxy:8080",
    'requests.get(url, auth=("app", "{}"))',
    'DriverManager.getConnection(url, "root", "{}")',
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
        "Password: **{}**",
        "<b>Password:</b> {}",
        "Password:\r\n{}\r\n",
        "the password for the database is {}",
        "use password {} to log in",
        "password (staging) - {}",
        "| `DB_PASSWORD` | `{}` | staging |",
        "PASSWORD_ADMIN={}",
        "RESET_PASSWORD={}",
        'const password =\n  "{}";',
        'let password = String::from("{}");',
        '<string name="db_password">{}</string>',
        "<key>Password</key>\n<string>{}</string>",
        "&quot;password&quot;:&quot;{}&quot;",
        "{{“password”: “{}”}}",
        "\x1b[32mpassword\x1b[0m={}",
        "账号admin 密码{}",
        "**密码**：\u3000{}",
        "Пароль от базы: {}",
        "كلمة المرور هي \u200e{}",
        "mi contraseña es {}",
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
        "https%3A%2F%2Fhooks.slack.com%2Fservices%2F{}",
        "https://n8n.example.com/webhook/{}",
        "https://example.com/?key=x&token={}",
        "https://example.com/?q=1&key={}",
        "API_KEY_OPENAI={}",
        '"api_keys": ["{0}", "{0}"]',
        "here is my api key {}",
        "my OpenAI key: {}",
        "API key:\n```\n{}\n```",
        "AWS Secret Access Key [None]: {}",
        "| API key | {} |",
        "API-ключ: {}",
        "我的token是 {}",
        "gh secret set API_KEY --body {}",
        "wandb login {}",
        "PHPSESSID={}",
        "Authorization: GenieKey {}",
        '"Authorization": ["Basic {}"]',
        '"Authorization": "Bearer " + "{}"',
        'Cookie: flag; a="b"; c={{"d"}}; id={}',
        "cookie\nid={}; lang=en",
    ],
)
def test_a_generated_secret_is_known_by_its_name(place):
    for secret in (noise(40), noise(32, HEX), noise(40, seed=1), noise(64, HEX)):
        result = redact(place.format(secret))
        assert result in {
            place.format(f"[REDACTED:{kind}]") for kind in ("secret", "authorization", "cookie", "token", "webhook")
        }


@pytest.mark.parametrize(
    "place",
    [
        'SECRET_KEY = env(\n    "DJANGO_SECRET_KEY",\n    default="{}",\n)',
        "- value: {}\n  name: DB_PASSWORD",
        'secret_data = "{}"',
        '~ password = "{0}" -> "{0}2"',
    ],
)
def test_a_name_and_its_value_may_stand_apart(place):
    for password in PASSWORDS:
        assert password not in redact(place.format(password))


def test_basic_credentials_and_a_password_with_spaces():
    basic = base64.b64encode(b"app:" + b"swordfish").decode()
    assert redact(f"Authorization: Basic {basic}") == "Authorization: Basic [REDACTED:authorization]"
    assert redact('passphrase = "' + "correct horse battery" + '"') == 'passphrase = "[REDACTED:password]"'


def test_a_password_may_look_a_little_like_code():
    for password in ("abc(" + "defZx9kq", "my_secret" + "_123"):
        assert redact(f"password={password}") == "password=[REDACTED:password]"


@pytest.mark.parametrize("place", ["SECRET_KEY={}", "password: {}\n", "postgres://app:{}@db/shop"])
def test_a_generated_password_goes_whole_whatever_its_signs(place):
    for seed in range(100):
        password = "k" + noise(49, string.ascii_lowercase + string.digits + "!@#$%^&*(-_=+)", seed)
        result = redact(place.format(password))
        assert not any(password[start : start + 4] in result for start in range(47)), seed


@pytest.mark.parametrize(
    "table",
    [
        "| User | Password | Role |\n|---|---|---|\n| app | {0} | admin1 |\n| ana | `{0}` | guest2 |",
        " user | password\n------+---------\n app  | {}",
        "user,password,role\r\napp,{},admin1",
    ],
)
def test_a_heading_gives_away_its_column(table):
    for password in PASSWORDS[1:]:
        assert redact(table.format(password)) == table.format("[REDACTED:secret]")


def test_a_token_of_an_unlisted_service_goes_by_its_convention():
    assert redact(f"use acme_live_{noise(40)}.") == "use [REDACTED:api-key]."


def test_an_aws_secret_is_known_by_the_id_before_it():
    pair = "AK" + "IA" + noise(16, string.ascii_uppercase) + "," + noise(40, ALNUM + "+/")
    assert redact(pair) == "[REDACTED:aws],[REDACTED:aws]"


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
        base64.encodebytes(WHOLE.encode()).decode().strip(),
        WHOLE.replace("-----", "—–"),
        quote(WHOLE, safe=""),
        "\n".join([BEGIN, LINES[0], "...", *LINES[2:5]]),
    ],
    ids=range(20),
)
def test_a_private_key_goes_however_it_is_cut_or_escaped(key):
    assert redact(f"这是:\n{key}\n\nWhy does it fail?") == "这是:\n[REDACTED:private-key]\n\nWhy does it fail?"


@pytest.mark.parametrize(
    "line",
    [
        "    12\t{}\n",
        "-{}\n",
        "10:00:01Z app | {}\r\n",
        "key.pem:3:{}\n",
        'key.append("{}");\n',
        "<p>{}</p>",
        "\xa0{}\n",
    ],
)
@pytest.mark.parametrize("part", [slice(None), slice(4), slice(3, None)], ids=["whole", "head", "tail"])
def test_a_private_key_goes_whatever_surrounds_its_lines(line, part):
    key = "".join(map(line.format, [BEGIN, *LINES, END][part]))
    before, after = line.split("{}")
    assert redact(f"See:\n{key}Why?") in {
        f"See:\n{lead}[REDACTED:private-key]{after}Why?" for lead in (before, before.rstrip("-"))
    }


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
        "../../../Users/{}/a",
        "http://localhost:5173/@fs/Users/{}/a",
        "/Volumes/Macintosh HD/Users/{}/a",
        "\\\\server\\Users\\{}\\a",
        "-I/home/{}/include",
        "~/.claude/projects/-home-{}-shop",
    ],
)
def test_the_user_name_leaves_a_home_path(path):
    assert redact(path.format("mkowalski")) == path.format("[REDACTED:user]")
