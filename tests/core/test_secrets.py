import base64
import json
import sqlite3
from contextlib import closing
from urllib.parse import quote

import pytest

from orchestrator.core.secrets.redaction import redact
from orchestrator.core.secrets.search import Secret, SecretSearch
from orchestrator.core.secrets.values import in_file, in_variable

VALUE = b'tr0ub4dor&"3/horse?'
LINE = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7VJTUt9Us8cKj"
PEM = f"-----BEGIN PRIVATE KEY-----\n{LINE}\n-----END PRIVATE KEY-----\n"


@pytest.mark.parametrize(
    ("path", "content", "secret"),
    [
        (".env", "DB_PASSWORD=correcthorse\n", "correcthorse"),
        (".env", "\ufeffexport DB_PASS = 'correct horse' # old\r\n", "correct horse"),
        (".env", 'API_TOKEN="quo\\"ted-value"\n', 'quo"ted-value'),
        (".env", "DB_PASSWORD=correcthorse\r\n".encode("utf-16"), "correcthorse"),
        (".env", "STRIPE=canary-0123456789abcdef\n", "canary-0123456789abcdef"),
        (".env", "DATABASE_URL=postgres://app:p%40ssw0rd!@db/app\n", "p@ssw0rd!"),
        (".env", "HOOK=https://hooks.example.com/T01/B02/x7Kq9ZpL2mNv8RtY4wBs\n", "x7Kq9ZpL2mNv8RtY4wBs"),
        ("account.json", json.dumps({"private_key": PEM}), LINE),
        ("settings.json", '{\n// ours\n"clientSecret": "correcthorse",\n}', "correcthorse"),
        ("secrets.yml", "db:\n  password: >-\n    correcthorse\n", "correcthorse"),
        ("secrets.toml", "[db]\npassword = '''correcthorse'''\n", "correcthorse"),
        ("credentials", "[default]\naws_secret_access_key = correcthorse\n", "correcthorse"),
        (".npmrc", "//registry.example.com/:_authToken=correcthorse\n", "correcthorse"),
        (".netrc", "machine example.com login me password correcthorse\n", "correcthorse"),
        ("settings.xml", "<server><password>correcthorse</password></server>", "correcthorse"),
        ("local.py", 'SECRET_KEY = "correct horse"\n', "correct horse"),
        ("id.pem", PEM, LINE),
        ("secrets/db_password.txt", "correcthorse\n", "correcthorse"),
        ("store.p12", b"\x30\x82\0\0keystore", "\x30\udc82\0\0keystore"),
        ("store.bin", b"\0\1" + PEM.encode() + b"\xff", LINE),
        ("store.bin", b"\0\1postgres://app:correcthorse@db/app\0", "correcthorse"),
        ("store.bin", b'\0\1{"password": "correct horse"}\0', "correct horse"),
        ("store.bin", b"\0\1API_TOKEN=correcthorse\0", "correcthorse"),
        ("token.pickle", b"\x80\4\0\x8c\x14x7Kq9ZpL2mNv8RtY4wBs\x94", "x7Kq9ZpL2mNv8RtY4wBs"),
        ("cut.db", b"SQLite format 3\0\0\0API_TOKEN=correcthorse\0", "correcthorse"),
    ],
)
def test_a_copied_files_secrets_are_read_in_its_own_format(path, content, secret):
    found = in_file(path, content if isinstance(content, bytes) else content.encode())
    assert secret.encode(errors="surrogateescape") in {each.value for each in found}


@pytest.mark.parametrize("journal", ["delete", "wal"])
def test_a_databases_secrets_are_read_cell_by_cell(tmp_path, journal):
    with closing(sqlite3.connect(tmp_path / "dev.db", isolation_level=None)) as database:
        database.execute(f"PRAGMA journal_mode = {journal}")
        database.execute('CREATE TABLE "our ""users""" (name, password, note)')
        database.execute('INSERT INTO "our ""users""" VALUES ("administrator", "correcthorse", "x7Kq9ZpL2mNv8RtY4wBs")')
    content = (tmp_path / "dev.db").read_bytes()
    assert {each.value for each in in_file("dev.db", content)} == {content, b"correcthorse", b"x7Kq9ZpL2mNv8RtY4wBs"}


def test_a_programs_messages_are_no_secrets():
    content = b"\x7fELF\0token: expected\0password authentication failed\0password=%s\0"
    assert {each.value for each in in_file("tool", content)} == {content}


@pytest.mark.parametrize(
    "line",
    [
        "USE_AUTH=true",
        "DB_HOST=localhost",
        "DB_PASSWORD=postgres",
        "API_KEY=your-key-here",
        "API_KEY=${OTHER_KEY}",
        "TOKEN_URL=https://login.example.com/oauth2/token",
        "GOOGLE_APPLICATION_CREDENTIALS=/etc/app/account.json",
        "IMAGE=registry.example.com/team/postgres:15.4-alpine3.18",
        "HANDLER=com.example.billing.InvoiceRequestHandler",
        "REGION=ap-southeast-2",
    ],
)
def test_a_harmless_value_is_no_secret(line):
    assert in_file(".env", f"{line}\n".encode()) == set()
    assert in_variable(*line.split("=", 1)) == set()


@pytest.mark.parametrize(
    "encoded",
    [
        VALUE,
        VALUE.hex().encode(),
        quote(VALUE, safe="").encode(),
        json.dumps(VALUE.decode()).encode(),
        VALUE.decode().encode("utf-16"),
        *(base64.b64encode(b"x" * lead + VALUE + b"tail") for lead in range(3)),
        base64.urlsafe_b64encode(VALUE),
        base64.encodebytes(b"x" * 50 + VALUE),
    ],
)
@pytest.mark.parametrize("lead", range(4))
def test_a_secret_is_found_and_blanked_in_common_encodings(encoded, lead):
    secret = Secret(VALUE, "a test")
    search, data = SecretSearch([secret]), b"." * lead + encoded + b". The end"
    assert search.found_in(data) == {secret}
    assert search.found_in(search.blanked(data)) == set()
    assert search.blanked(data).endswith(b". The end")


def test_a_variable_is_redacted_when_encoded_too(monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", "correcthorse")
    assert redact(f"é {base64.b64encode(b'correcthorse').decode()} \udcff") == "é [redacted] \udcff"


@pytest.mark.parametrize("host", ["localhost:5432", "127.0.0.1", "[::1]", ""])
def test_only_a_made_up_login_on_loopback_may_be_kept(host, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "correcthorse")
    made_up = f"postgres://app:word@{host}/app"
    assert redact(made_up, keep_local_logins=True) == made_up
    assert "word" not in redact(made_up)
    assert "horse" not in redact(f"postgres://app:correcthorse@{host}/app", keep_local_logins=True)
    assert "word" not in redact("postgres://app:word@localhost.example.com/app", keep_local_logins=True)
