"""The parts of this machine that every contained command sees: programs, libraries, and the settings they need."""

import glob
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

_SOFTWARE = ("bin", "sbin", "lib", "lib32", "lib64", "libx32", "libexec", "include", "share", "games", "*-linux-*")
_IN_ETC = (
    # The loader, the shell and the C library.
    *("alternatives", "ld.so.*", "ld-musl-*", "profile", "bash.bashrc", "bashrc", "shells", "inputrc", "terminfo"),
    *("passwd", "group", "nsswitch.conf", "localtime", "timezone", "locale.*", "*-release", "debian_version"),
    # Names and certificates. Private keys lie beside the certificates.
    *("hosts", "hostname", "host.conf", "resolv.conf", "gai.conf", "services", "protocols", "networks"),
    *("ssl/certs", "ssl/cert.pem", "ssl/ca-bundle.pem", "ssl/openssl.cnf", "ca-certificates", "crypto-policies"),
    *("pki/ca-trust", "pki/java", "pki/tls/certs", "pki/tls/cert.pem", "pki/tls/openssl.cnf", "gnutls/config"),
    # What distributions move out of a toolchain's own folder.
    *("python[0-9]*", "perl", "php", "php.d", "php.ini", "R", "mono", "dotnet", "java", "java-*", "clang"),
    *("maven/m2.conf", "maven/logging", "maven/toolchains.xml", "m2.conf", "texmf", "ImageMagick-*"),
    *("fonts", "mime.types", "magic", "xml", "sgml", "groff", "chromium", "chromium.d", "postgresql-common"),
)
_ELSEWHERE = (
    *("/usr/java", "/usr/local/etc/php", "/var/lib/gems"),
    *("/var/lib/ca-certificates", "/var/lib/texmf", "/var/cache/fontconfig"),
    *("/nix/store", "/gnu/store", "/run/current-system/sw"),
    # Runtimes size their threads and heaps by these.
    *("/sys/devices/system/cpu", "/sys/devices/system/node", "/sys/fs/cgroup", "/sys/kernel/mm"),
    # macOS. `/System/Volumes` leads to every file.
    *("/System/Library", "/System/Cryptexes", "/System/Volumes/Preboot/Cryptexes", "/Applications/Xcode*.app"),
    *("/Library/Apple", "/Library/Developer", "/Library/Frameworks", "/Library/Java", "/var/select"),
    *("/var/db/dyld", "/var/db/timezone", "/var/db/xcode_select_link"),
)
# These name a mirror, and may hold its login too.
_TOOL_SETTINGS = (
    *("/etc/gitconfig", "/etc/pip.conf", "/etc/xdg/pip/pip.conf", "/etc/uv/uv.toml", "/etc/maven/settings.xml"),
    *("/etc/npmrc", "/usr/etc/npmrc", "/usr/local/etc/npmrc", "/etc/gemrc", "/etc/conda/.condarc"),
)
_COMMENT = re.compile(r"<!--.*?-->|^[ \t]*[#;][^\n]*", re.S | re.M)
_LOGIN = re.compile(r"https?://[^/\s]*@|(_auth|token|password|passphrase|extraheader)[\w\"]* *[=:>]", re.I)
# Settings whose values are more files that the tool must read. A value may go on in indented lines.
_NAMES_FILES = re.compile(
    r"^[ \t]*(?:constraint|requirement|find[-_]links|(?:extra[-_])?index[-_]url|cert|cafile|sslCAInfo)"
    r"[ \t]*[=:](.*(?:\n[ \t]+(?:/|\w+://).*)*)",
    re.I | re.M,
)
_LOCAL_PATH = re.compile(r"""(?<![^\s"'])(?:file://)?(/[^\s"',]+)""")
_SETTINGS_VARIABLES = ("PIP_CONFIG_FILE", "PIP_CONSTRAINT", "UV_CONSTRAINT")
_NAMES_CERTIFICATES = re.compile(r"SSL_CERT_(FILE|DIR)$|_CA_?(BUNDLE|CERTS|CERTS_FILE|INFO|FILE)$|^PIP_CERT$", re.I)


def system_paths(env: Mapping[str, str]) -> Iterator[Path]:
    patterns = [f"{prefix}/{name}" for prefix in ("", "/usr", "/usr/local") for name in _SOFTWARE]
    for pattern in (*patterns, *(f"/etc/{name}" for name in _IN_ETC), *_ELSEWHERE):
        yield from map(Path, glob.glob(pattern))
    named = [entry for name in _SETTINGS_VARIABLES for entry in _LOCAL_PATH.findall(env.get(name, ""))]
    for settings in filter(has_no_login, map(Path, [*_TOOL_SETTINGS, *named])):
        yield settings
        yield from (path for path in _named_in(settings) if path.is_dir() or has_no_login(path))
    for name, value in env.items():
        if _NAMES_CERTIFICATES.search(name):
            yield from (Path(entry) for entry in value.split(os.pathsep) if os.path.isabs(entry))


def _named_in(settings: Path) -> list[Path]:
    """A tool that sees its settings fails without the constraints, packages or certificates that they name."""
    values = _NAMES_FILES.findall(settings.read_text(errors="replace"))
    return [Path(path) for value in values for path in _LOCAL_PATH.findall(value)]


def has_no_login(settings: Path) -> bool:
    with suppress(OSError):
        return not _LOGIN.search(_COMMENT.sub("", settings.read_text(errors="replace")))
    return False
