import json
import random

import pytest

from stateplane_core.safety.calls import storable_call
from stateplane_core.safety.redaction import redact
from tests.chat import Chat
from tests.window.test_memory import stored_text

# Keys are put together here, so that secret scanners do not stop at this file.
NOISE = "q7Lm2Xv9Tb4Rk8Zc1Wd6Hy3Np5Js0FgAeUoI"
KEYS = [
    *(start + NOISE for start in ("sk-", "sk-proj-", "sk-ant-api03-", "sk_live_", "ghp_", "gho_")),
    *(start + NOISE for start in ("github_pat_", "glpat-", "AIza", "xoxb-", "hf_", "npm_")),
    "sk-" + "a" * 48,
    "pypi-Ag" + NOISE,
    "AKIA" + NOISE.upper()[:16],
    f"eyJ{NOISE}.eyJ{NOISE}.{NOISE}",
]
PLACED = [
    ("postgresql://app:{}@db.internal:5432/shop", "hunter2"),
    ("redis://:{}@localhost", "p@ss%2Fword"),
    ("https://x-access-token:{}@example.com/a.git", NOISE),
    ("curl -H 'Authorization: Bearer {}' localhost", "abc.def"),
    ('{{"Authorization": "Basic {}"}}', "dXNlcjpwYXNz"),
    ("authorization: {}", NOISE),
    ("X-Api-Key: {}", NOISE),
    ("curl -s -u admin:{} localhost", "swordfish"),
    ("tool --password {} --verbose", "swordfish"),
    ("tool --password {}", "x1"),
    ("tool --db-password='{}' run", "two words"),
    ("tool --token={}", NOISE),
    ("mysql -u root -p{} shop", "swordfish"),
    ("sshpass -p {} ssh host", "swordfish"),
    ("PGPASSWORD={} psql", "swordfish"),
    ("HOME=/root\nDB_PASSWORD={}\nPWD=/work", "sword(fish"),
    ("export AWS_SECRET_ACCESS_KEY={}", NOISE + "/+"),
    ('declare -x SERVICE_TOKEN="{}"', NOISE),
    ("SERVICE_TOKEN={}", "abcdefghijklmnopqrstuvwx"),
    ("SECRET_KEY = '{}'", "django-insecure-3(x$_k!"),
    ('password: str = "{}"', "hunter2"),
    ('{{"user": "a", "password": "{}"}}', "correct horse"),
    ('{{"apiKey":"{}"}}', NOISE),
    ("db:\n  password: {}\n  port: 5432", "swordfish"),
    ("client_secret: {}", NOISE),
    ("aws_secret_access_key = {}", NOISE),
    ("host=db password={} dbname=shop", "swordfish"),
    ("Server=db;Password={};Encrypt=true", "swordfish"),
    ("GET /feed?access_token={}&page=2", NOISE),
    ("//registry.example/:_authToken={}", NOISE),
    ("postgresql://app:{}@db.internal/shop", "ab/cd+Ef9"),
    ("mysql+pymysql://app:{}@db/shop", "12/p@ss/word"),
    ("https://me:{}@example.com/a/b@c", "wJalr/K7MDENG/bPx"),
    ("> Cookie: sid={}", NOISE),
    ("Set-Cookie: sid={}; Path=/; Max-Age=3600; HttpOnly", "s%3Aa1.b2"),
    ("{{'Cookie': 'sid={0}; csrf={0}', 'Host': 'a=b'}}", "abc123"),
    ("(b'set-cookie', b'sid={}; Path=/')", "abc123"),
    ("curl -s -b 'sid={}' localhost", "abc123"),
    ("assert {{'password': '{}'}} == {{'password': 'required'}}", "tulip-Anvil-9041"),
    ("{{'token': '{}'}}", "tulip-Anvil-9041"),
    ("İstanbul 日本 \ud800 password={}", "hunter2"),
]
ORDINARY = [
    "http://user:pass@localhost:8080",
    'password = request.POST["password"]',
    "token = lexer.next()",
    "self.password = password",
    "connect(user=user, password=password1)",
    "connect(\n    password=secret\n)",
    "def login(password: str, token: Token | None = None):",
    "    password: SecretStr",
    "    private_key: Ed25519PrivateKey",
    "if password == 'hunter2':",
    "SECRET_KEY = os.environ['SECRET_KEY']",
    "dict(PASSWORD=settings.PASSWORD)",
    'PASSWORD_FIELD = "pw"',
    '{"password": "Enter your password"}',
    'token = "identifier"',
    'next_page_token = "a1b2c3d4e5"',
    "max_tokens=4096",
    "sorted(rows, key=itemgetter0)",
    "TOKEN=$GITHUB_TOKEN PASSWORD=${DB_PASSWORD}",
    "password: ${{ secrets.PASSWORD }}",
    "export OPENAI_API_KEY=sk-...",
    "usage: tool [--password PASSWORD] [--password-stdin]",
    "Pass the --password option.",
    'f"postgresql://{user}:{password}@{host}"',
    'headers["Authorization"] = f"Bearer {token}"',
    "http://localhost:8080/users/a@b.example ssh://git@example.com:22/a",
    "commit 9b5ad71b2ce5302211f9c61530b329a4922fc6a4",
    "task-a1b2c3d4e5f6a7b8c9d0e1f2 .sk-toggleable__label-arrow",
    "FAILED tests/test_url.py::test_auth[http://user:pass@host] - assert 0",
    "tests/test_login.py::test_form[password=hunter2] PASSED",
    "tests/test_login.py::test_password: AssertionError",
    "Invalid password: too short",
    "assert {'password': 'too short'} == {'password': 'required'}",
    "E  {'password': 'Zu kurz'} != {'password': 'Pflichtfeld'}",
    '-   "password": "must be at least 8 characters",',
    "Errors(password='too_short', secret='missing')",
    "cookie: str = None; cookie = jar.get(name); Set-Cookie: sid=; Max-Age=0",
    'headers = {"Cookie": f"sid={sid}"}',
    "https://registry.example:443/@scope/a file://C:/a/b@c http://host:${PORT}/a@b",
    "postgresql://localhost:5432/shop?user=me@example.com",
    'HEADER = "-----BEGIN PRIVATE KEY-----"\nFOOTER = "-----END PRIVATE KEY-----"',
]
PEM = ["-----BEGIN RSA PRIVATE" + " KEY-----", *[(NOISE * 2)[:64]] * 3, "Ab1=="]
PEM_END = "-----END RSA PRIVATE KEY-----"


@pytest.mark.parametrize("key", KEYS)
@pytest.mark.parametrize("around", ["using {} now", '"a\\n{}"', "\x1b[32m{}\x1b[0m"])
def test_an_issued_key_goes_wherever_it_stands(key, around):
    assert redact(around.format(key)) == around.format("[redacted]")


@pytest.mark.parametrize(("around", "secret"), PLACED)
def test_only_the_secret_goes(around, secret):
    assert redact(around.format(secret)) == around.format("[redacted]")


@pytest.mark.parametrize(("around", "secret"), PLACED)
def test_a_secret_inside_a_json_string_goes_and_the_json_stays_valid(around, secret):
    wrapped = redact(json.dumps({"output": around.format(secret)}))
    assert json.loads(wrapped) == {"output": around.format("[redacted]")}


@pytest.mark.parametrize("text", ORDINARY)
def test_code_hashes_and_test_ids_stay(text):
    assert redact(text) is text


@pytest.mark.parametrize("joint", ["\n", "\r\n", "\\n", "\n    12\t", '"\n  b"', "\nkey.pem:7:"])
def test_a_private_key_goes_whole(joint):
    assert redact(f"before {joint.join([*PEM, PEM_END])} after") == "before [redacted] after"


def test_a_private_key_that_was_cut_short_goes_too():
    assert redact("\n".join([*PEM[:3], "$ ls"])) == "[redacted]\n$ ls"


def test_redacting_twice_changes_nothing_more():
    rng = random.Random(0)
    pieces = [*KEYS, *ORDINARY, *PEM, PEM_END, *(text.format(secret) for text, secret in PLACED)]
    for _ in range(4000):
        cut = [piece[rng.choice((0, 0, 3, 9)) :] for piece in rng.sample(pieces, 3)]
        once = redact(rng.choice(["", " ", "\n", '"', "=", ","]).join(cut))
        assert redact(once) == once


@pytest.mark.parametrize(
    "around",
    [
        "git clone https://{}@example.com/a/b.git",
        "machine example.com\n  login me\n  password {}\n",
        "<password>{}</password>",
    ],
)
def test_a_secret_that_only_its_place_gives_away_goes(around):
    assert redact(around.format("0f3a9c1d7b2e4f6a8c0d1e2f")) == around.format("[redacted]")


SECRET = "tulip-Anvil-9041"


@pytest.mark.parametrize(
    "arguments",
    [
        {"site": "shop", "password": SECRET},
        {"site": "shop", "login": {"newPassword": SECRET, "password_confirmation": SECRET}},
        {"site": "shop", "api_key": SECRET, "url": f"https://shop.example/?k={SECRET}"},
        {"site": "shop", "token": SECRET},
        {"site": "shop", "env": {"DB_PASS": SECRET}},
        {"site": "shop", "headers": {"X-Auth-Token": [SECRET]}},
        {"site": "shop", "headers": [{"name": "Authorization", "value": SECRET}]},
        {"site": "shop", "cookies": {"sid": SECRET}},
        {"site": "shop", "element": "Password field", "text": SECRET},
        {"site": "shop", "selector": "#password", "value": SECRET},
    ],
)
def test_an_argument_named_as_a_secret_is_stored_nowhere(open_session, tmp_path, arguments):
    session = open_session(history_tokens=100)
    chat = Chat(session)
    long = "".join(f"line {number} of {SECRET}\n" for number in range(300))
    chat.step(("login", {**arguments, "note": "word " * 900}, f"Signed in with {SECRET}.\n{long}"))
    chat.busy(4)
    chat.send()
    assert "shop" in stored_text(session) and SECRET not in stored_text(session)


def test_other_arguments_stay():
    arguments = {
        "token": "NAME",
        "key": "a1b2c3d4e5",
        "max_tokens": 4096,
        "auth": "oauth2",
        "password": "$DB_PASSWORD",
        "page_token": "a1b2c3d4e5",
        "pwd": "/work",
        "bypass": "all",
        "secret": False,
    }
    assert storable_call(arguments, "a1b2c3d4e5") == (arguments, "a1b2c3d4e5")


@pytest.mark.parametrize(
    "text",
    [
        "redis-cli -h cache -a {} ping",
        "ALTER ROLE app WITH PASSWORD '{}';",
        "CREATE USER app IDENTIFIED BY '{}';",
        "- name: DB_PASSWORD\n  value: {}\n",
        "define( 'DB_PASSWORD', '{}' );",
        "db:5432:shop:app:{}",
        "My password is {} for now.",
    ],
)
def test_a_password_in_other_places(text):
    assert redact(text.format("tulip-Anvil-9041")) == text.format("[redacted]")


@pytest.mark.parametrize(
    "text",
    [
        "grep -rn 'password=' src/ --include='*.py'",
        "The password is incorrect, or the password is too short.",
        "fields = ('new_password', 'new_password2', 'email')",
        "- name: DB_PASSWORD\n  valueFrom:\n",
    ],
)
def test_talk_of_a_password_stays(text):
    assert redact(text) == text
