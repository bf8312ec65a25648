"""The six verbs. No flag is required here: the bus itself refuses, and logs, a command that lacks one."""

import os
import re
from typing import Annotated, Any, Literal

import typer

from orchestrator.cli.bus.shared import DataDir, Pretty, answer, open_bus

app = typer.Typer()


def _flag(name: str, about: str) -> Any:
    """An option under Gaia's name for the argument, and with hyphens too."""
    spellings = dict.fromkeys([name, re.sub("[A-Z]", r"-\g<0>", name).lower()])
    return typer.Option(*(f"--{spelling}" for spelling in spellings), help=about)


Actor = Annotated[str | None, _flag("actorId", "Your ref, or your name if nobody shares it.")]
From = Annotated[str | None, _flag("from", "The sender's ref or name.")]
To = Annotated[str | None, _flag("to", "The recipient's ref or name.")]
KindOption = Annotated[str | None, _flag("kind", "A label.")]
Note = Annotated[str | None, _flag("note", "A remark for the log.")]
ThreadOption = Annotated[str | None, _flag("correlationId", "The thread to continue. Default: a new one.")]
ReplyTo = Annotated[str | None, _flag("replyTo", "Who should get the answer. Default: the sender.")]
Expects = Annotated[bool, _flag("expectsReply", "Say that you wait for an answer.")]
# Lets `--expectsReply` be followed by a value.
ExpectsValue = Annotated[Literal["true", "false"], typer.Argument(hidden=True, metavar="")]
Authority = Annotated[str | None, _flag("requestedAuthority", "Comma-separated, and advisory only.")]


@app.command()
def register(
    name: Annotated[str | None, _flag("actorId", "Your name. Others may have it too.")] = None,
    kind: KindOption = None,
    capabilities: Annotated[str | None, _flag("capabilities", "Comma-separated. They grant nothing.")] = None,
    ref: Annotated[str | None, _flag("ref", "Your ref from before, to come back as the same actor.")] = None,
    data_dir: DataDir = "",
    pretty: Pretty = False,
) -> None:
    """Join the bus and get a ref."""
    _call("register", {"actorId": name, "kind": kind, "capabilities": capabilities, "ref": ref}, data_dir, pretty)


@app.command()
def send(
    sender: From = None,
    to: To = None,
    text: Annotated[str | None, _flag("text", "The message.")] = None,
    kind: KindOption = None,
    thread: ThreadOption = None,
    reply_to: ReplyTo = None,
    expects: Expects = False,
    value: ExpectsValue = "true",
    authority: Authority = None,
    data_dir: DataDir = "",
    pretty: Pretty = False,
) -> None:
    """Leave a message."""
    envelope = _envelope(sender, to, thread, reply_to, expects and value == "true", authority)
    _call("send", envelope | {"text": text, "kind": kind}, data_dir, pretty)


@app.command()
def inbox(actor: Actor = None, data_dir: DataDir = "", pretty: Pretty = False) -> None:
    """List your messages that have no ack yet."""
    _call("inbox", {"actorId": actor}, data_dir, pretty)


@app.command()
def ack(
    actor: Actor = None,
    message: Annotated[str | None, _flag("messageId", "Such as msg-0001.")] = None,
    note: Note = None,
    data_dir: DataDir = "",
    pretty: Pretty = False,
) -> None:
    """Confirm that a message arrived, and nothing more."""
    _call("ack", {"actorId": actor, "messageId": message, "note": note}, data_dir, pretty)


@app.command()
def heartbeat(actor: Actor = None, note: Note = None, data_dir: DataDir = "", pretty: Pretty = False) -> None:
    """Show that you are alive."""
    _call("heartbeat", {"actorId": actor, "note": note}, data_dir, pretty)


@app.command()
def handoff(
    sender: From = None,
    to: To = None,
    summary: Annotated[str | None, _flag("summary", "What the work is.")] = None,
    thread: ThreadOption = None,
    reply_to: ReplyTo = None,
    expects: Expects = False,
    value: ExpectsValue = "true",
    authority: Authority = None,
    data_dir: DataDir = "",
    pretty: Pretty = False,
) -> None:
    """Pass work on, with no authority."""
    envelope = _envelope(sender, to, thread, reply_to, expects and value == "true", authority)
    _call("handoff", envelope | {"summary": summary}, data_dir, pretty)


def _envelope(
    sender: str | None, to: str | None, thread: str | None, reply_to: str | None, expects: bool, authority: str | None
) -> dict[str, object]:
    return {
        "from": sender,
        "to": to,
        "correlationId": thread,
        "replyTo": reply_to,
        "expectsReply": expects,
        "requestedAuthority": authority,
    }


def _call(verb: str, flags: dict[str, object], data_dir: str, pretty: bool) -> None:
    arguments = {name: _argument(name, value) for name, value in flags.items() if value is not None}
    answer(lambda: open_bus(data_dir).call(verb, arguments), pretty)


def _argument(name: str, value: object) -> object:
    if not isinstance(value, str):
        return value
    text = os.fsencode(value).decode(errors="replace")
    if name in ("capabilities", "requestedAuthority"):
        return text.split(",") if text else []
    return text
