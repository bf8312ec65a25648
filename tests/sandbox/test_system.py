"""What is said and shown on systems that the tests do not run on."""

from pathlib import Path

import pytest

from orchestrator.sandbox import srt
from orchestrator.sandbox.availability import remedy
from orchestrator.sandbox.opening import Opening
from orchestrator.sandbox.system import has_no_login, system_paths
from orchestrator.sandbox.view import View
from tests.support.repos import write


@pytest.mark.parametrize(
    ("platform", "files", "said"),
    [
        ("darwin", {}, "npm install -g @anthropic-ai/sandbox-runtime"),
        ("linux", {".dockerenv": ""}, "--security-opt systempaths=unconfined"),
        ("linux", {"run/.containerenv": ""}, "--security-opt unmask=ALL"),
        ("linux", {"proc/sys/kernel/apparmor_restrict_unprivileged_userns": "1\n"}, "sudo sysctl"),
    ],
)
def test_the_remedy_fits_the_system(tmp_path, platform, files, said):
    write(tmp_path, files)
    assert said in remedy(platform, tmp_path)


def test_the_remedy_names_this_systems_installer(tmp_path, monkeypatch):
    (tmp_path / "dnf").touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert remedy("linux", tmp_path) == "Run `dnf install bubblewrap` as root."


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("[global]\nindex-url = https://mirror.example/simple", True),
        ("<settings><!-- <server>\n<password>example</password></server> --></settings>", True),
        ("# _authToken=example\nregistry=https://mirror.example", True),
        ("[global]\nindex-url = https://me:word@mirror.example/simple", False),
        ("//mirror.example/:_authToken=word", False),
        ("<server><password>word</password></server>", False),
        ("[http]\n\textraHeader = Authorization: word", False),
    ],
)
def test_a_tools_system_settings_are_shown_unless_they_hold_a_login(tmp_path, text, shown):
    (tmp_path / "settings").write_text(text)
    assert has_no_login(tmp_path / "settings") == shown


def test_what_a_tools_settings_name_is_shown_with_them_but_no_key_or_login(tmp_path):
    settings = f"""[global]
constraint = {tmp_path}/pins.txt {tmp_path}/login.txt
find-links =
    https://mirror.example/wheels
    file://{tmp_path}/wheels
client-cert = {tmp_path}/key.pem
"""
    files = {"pip.conf": settings, "pins.txt": "six==1", "login.txt": "-i https://me:word@mirror.example"}
    write(tmp_path, files | {"wheels/a.whl": "", "key.pem": ""})
    shown = system_paths({"PIP_CONFIG_FILE": str(tmp_path / "pip.conf")})
    assert {path.name for path in shown if path.parent == tmp_path} == {"pip.conf", "pins.txt", "wheels"}


@pytest.mark.parametrize(
    ("opening", "loopback", "trust"),
    [(Opening(), False, False), (Opening(proxy_port=9), False, True), (Opening(network=True), True, True)],
)
def test_macos_opens_its_loopback_and_its_trust_service_only_with_the_network(opening, loopback, trust):
    settings = srt.settings(View(), opening)
    assert settings["network"]["allowLocalBinding"] == loopback
    assert settings["enableWeakerNetworkIsolation"] == trust


def test_sandbox_runtime_guards_a_submodules_git_folder_too():
    view = View().with_places({Path("/w"): "write", Path("/w/vendor/lib/.git"): "read", Path("/tool"): "read"})
    assert srt.settings(view, Opening())["filesystem"]["denyWrite"] == ["/w/vendor/lib/.git"]
