"""Tells the secrets in a settings file or a variable from the harmless values beside them. Pure."""

import io
import json
import os
import re
import tomllib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from urllib.parse import unquote

import yaml
from dotenv.parser import parse_stream

from orchestrator.core.errors import UsageError
from orchestrator.core.secrets.binaries import strings_in
from orchestrator.core.secrets.redaction import is_secret_name
from orchestrator.core.secrets.search import SHORTEST, Secret

LONGEST_TEXT = 2**24
# A larger file is data. No parser reads it, and its start stands for a binary one.
_LONGEST_SETTINGS = 2**20
# More words with a random look than this, in a file of data, are its ids.
_MOST_RANDOM_WORDS = 1000
_MOST_SECRETS_IN_DATA = 20_000
# Such a name says something about a secret, as TOKEN_URL does.
_ABOUT_A_SECRET = re.compile(
    r"(?i)(url|uri|endpoint|host|file|path|dir|name|type|method|mode|backend|provider|header|algorithm|issuer"
    r"|audience|scopes?|ttl|expiry|lifetime|timeout|length|(public|publishable|cache|primary|sort|partition)_?key)$"
)
_HARMLESS = re.compile(
    r"(?i)localhost(:\d+)?|127\.0\.0\.1(:\d+)?|(dis|en)abled|required|optional|undefined|development|production"
    r"|not[-_ ]?(needed|required|used)|password|postgres(ql)?|change[-_]?(me|it|this)|placeholder"
    r"|your[-_ ].*|(?P<same>.)(?P=same)*|\[redacted\]"
    r"|\$\{.*\}|<.*>|\{\{.*\}\}|(~|\.{0,2})(/[a-z_.][\w.-]*)*/(?-i:[a-z0-9_.-]+)/?|\w+://.*"
    r"|(os\.environ|os\.getenv|process\.env|env\(|ENV\[).*"
)
_LOGIN = re.compile(r"://[^/\s:@]*:([^/\s]+)@")
_PARAMETER = re.compile(r"[?&;]([\w.-]+)=([^\s&;\"']+)")
_WORD = re.compile(r"[\w+/.~-]{12,}+")
_KINDS = re.compile(r"[0-9]+|[A-Z]?[a-z]+|[A-Z]+")
_UUID = re.compile(r"(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----([^-]*+(?:-(?!-)[^-]*+)*+)")
_PUBLIC = re.compile(r"-----BEGIN (CERTIFICATE|[A-Z ]*PUBLIC KEY)-----[^-]*+")
# As in INI and properties files, .netrc, XML and source code.
_ASSIGNMENT = re.compile(
    r"""(?<![\w.-])(?=([\w.-]++)["']?+(?:[ \t]*+(?:=>|[=:>,])[ \t]*+|(?<=password)[ \t]++)"""
    r"""(?:"([^"\n]{0,4096}+)"|'([^'\n]{0,4096}+)'|([^\s<"']{1,4096}+)))"""
)
_INI_LINE = re.compile(r"(?m)^[ \t]*+([\w.-]++)[ \t]*+[=:][ \t]*+([^\s\"'][^\r\n]*)")


def in_variable(name: str, value: str) -> set[Secret]:
    """Most variables are no concern of the project's, so a value that only looks random does not count."""
    return _secrets(_named(name, value), f"the variable {name}")


def in_file(path: str, content: bytes) -> set[Secret]:
    """Raises `UsageError` for a text that is too long to search. One byte past `LONGEST_TEXT` is enough to tell."""
    source, secrets = f"the copied file {path}", set()
    text = content.decode(json.detect_encoding(content), errors="replace")
    is_text = "\0" not in text and text.count("\ufffd") <= len(text) // 10
    # What reads as UTF-16 may well be binary, so it is searched both ways.
    if not is_text or b"\0" in content:
        secrets |= {Secret(content[:_LONGEST_SETTINGS], source)} | _of_data(path, _in_binary(content), source)
    if is_text:
        secrets |= _in_text(path, _PUBLIC.sub("", text), len(content), source)
    return secrets


def _in_text(path: str, text: str, size: int, source: str) -> set[Secret]:
    if size > LONGEST_TEXT:
        raise _too_much(path, f"is a text of over {LONGEST_TEXT >> 20} MiB")
    if size > _LONGEST_SETTINGS:
        return _of_data(path, _in_data(text), source)
    values: list[str] = []
    for key, value in _pairs(path.rpartition("/")[2], text):
        values += _named(key, value)
        values += _random_words(value)
    return _secrets(values, source)


def is_harmless(secret: Secret) -> bool:
    return bool(_HARMLESS.fullmatch(os.fsdecode(secret.value)))


def _of_data(path: str, values: Iterable[str], source: str) -> set[Secret]:
    secrets = _secrets(values, source)
    if len(secrets) > _MOST_SECRETS_IN_DATA:
        raise _too_much(path, f"holds over {_MOST_SECRETS_IN_DATA:,} secrets")
    return secrets


def _in_binary(content: bytes) -> Iterator[str]:
    """A program is full of messages such as `token: expected`, so a name counts only before `=` or a quotation mark."""
    texts = []
    for column, text in strings_in(content):
        texts.append(text)
        yield from _named(column, text)
        for found in _ASSIGNMENT.finditer(text):
            is_meant = not found[4] or text.startswith("=", found.end(1))
            if is_meant and _names_a_secret(found[1]):
                yield from _named(found[1], "".join(found.groups("")[1:]))
    yield from _few_random_words(word for text in texts for word in _random_words(_PUBLIC.sub("", text)))


def _in_data(text: str) -> Iterator[str]:
    yield from _named("", text)
    for pattern in (_INI_LINE, _ASSIGNMENT):
        for found in pattern.finditer(text):
            if _names_a_secret(found[1]):
                yield from _named(found[1], "".join(found.groups("")[1:]))
    yield from _few_random_words(_random_words(text))


def _few_random_words(words: Iterable[str]) -> list[str]:
    first = list(islice(words, _MOST_RANDOM_WORDS + 1))
    return first if len(first) <= _MOST_RANDOM_WORDS else []


def _too_much(path: str, why: str) -> UsageError:
    return UsageError(
        f"`{path}` of `[workspace] copy` {why}, too much to keep out of commits",
        "If it is not private, name it in `[workspace] readable` instead, and have `setup` link to it.",
    )


def _secrets(values: Iterable[str], source: str) -> set[Secret]:
    lines = (line.strip() for value in values for line in value.splitlines())
    wanted = (line for line in lines if len(line) >= SHORTEST and not _HARMLESS.fullmatch(line))
    return {Secret(line.encode(errors="surrogateescape"), source) for line in wanted}


def _named(name: str, value: str) -> Iterator[str]:
    """What its name, or its place in an address or a key, shows to be secret."""
    if bodies := _PRIVATE_KEY.findall(value):
        yield from (body.replace("\\n", "\n") for body in bodies)
    elif _names_a_secret(name) and "-----" not in value:
        yield value
    for password in _LOGIN.findall(value):
        yield from (password, unquote(password))
    yield from (inner for key, inner in _PARAMETER.findall(value) if _names_a_secret(key))


def _names_a_secret(name: str) -> bool:
    return (is_secret_name(name) or name.lower() in ("key", "pwd")) and not _ABOUT_A_SECRET.search(name)


def _random_words(value: str) -> Iterator[str]:
    value = value.replace("\\n", " ")
    if "://" in value:
        # A host's name is no secret. The key of a webhook or a DSN is beside it.
        value = re.sub(r"(://|@)[\w.-]++(?![\w:.-]*+@)", " ", value).replace("/", " ")
    return filter(_looks_random, _WORD.findall(value))


def _looks_random(word: str) -> bool:
    if _UUID.search(word):
        return True
    for run in re.findall(r"[A-Za-z0-9]{12,}", word):
        is_hex = re.fullmatch(r"(?i)[0-9a-f]{16,}", run) and not run.isdigit()
        # Words make long stretches of one kind of character, and chance makes short ones.
        if is_hex or len(_KINDS.findall(run)) * 3 >= len(run):
            return True
    return False


def _pairs(name: str, text: str) -> Iterator[tuple[str, str]]:
    """Names and values. A file that no parser takes, such as JSON with comments, is read by its lines."""
    suffix = os.path.splitext(name)[1].lower()
    with suppress(ValueError, yaml.YAMLError, RecursionError):
        if suffix == ".toml":
            return _leaves("", tomllib.loads(text), set())
        if suffix == ".json":
            return _leaves("", json.loads(text), set())
        if suffix in (".yml", ".yaml"):
            # This loader leaves every value as it was typed, and takes any tag.
            return _leaves("", list(yaml.load_all(text, yaml.BaseLoader)), set())
    return _by_lines(name, text)


def _leaves(name: str, value: object, seen: set[int]) -> Iterator[tuple[str, str]]:
    if not isinstance(value, dict | list):
        yield name, str(value)
    elif id(value) not in seen:
        seen.add(id(value))
        items = value.items() if isinstance(value, dict) else ((name, item) for item in value)
        for key, item in items:
            yield from _leaves(str(key), item, seen)


def _by_lines(name: str, text: str) -> Iterator[tuple[str, str]]:
    yield "", text
    if len(text.split()) == 1 and "=" not in text.strip().rstrip("="):
        yield os.path.splitext(name)[0], text
    for binding in parse_stream(io.StringIO(text)):
        if binding.key and binding.value:
            yield binding.key, binding.value
    yield from _INI_LINE.findall(text)
    for key, *values in _ASSIGNMENT.findall(text):
        yield key, "".join(values)
