"""The settings, command lines and issue files that a release's own manual shows are still understood."""

import json
import re
import shlex

import typer

from orchestrator.cli import build
from orchestrator.core.loading import load_project


def test_its_settings_load(world, release):
    examples = release.examples("toml")
    assert len(examples) >= 5
    for example in examples:
        (world.repo / "orchestrator.toml").write_text(example)
        load_project(folder=world.repo)


def test_its_command_lines_parse(release):
    shown = "\n".join([*release.examples("sh"), *release.examples("console")])
    lines = re.findall(r"(?m)(?:^|\$ |&& |\|\| |\$\()orchestrator (\w[^#|>&\n]*)", shown.replace("$full", "--full"))
    assert len(lines) >= 25
    program = typer.main.get_command(build())
    for line in lines:
        command, words = program, shlex.split(line)
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        command.make_context(line, words)


def test_its_issues_give_the_same_plan(world, release):
    tasks, in_words, with_front_matter = release.examples("markdown")
    world.issue(11, "The epic", tasks)
    world.issue(12, "Money type")
    world.issue(13, "Use it in the cart", in_words)
    (world.issues / "14.md").write_text(with_front_matter)

    def planned(done):
        plan = json.loads(done.stdout)
        return plan["waves"], [[leaf[key] for key in ("id", "blocked_by", "files", "size")] for leaf in plan["leaves"]]

    waves, leaves = planned(release.run(world, "plan", 11, "--json"))
    assert waves[0] == [12]
    assert len(leaves) == 3
    assert planned(world.run("plan", 11, "--json")) == (waves, leaves)
