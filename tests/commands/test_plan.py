"""`plan` through the command line, on the local forge."""

import json
import re

import pytest

from tests.planning.epics import SAMPLES, TREE
from tests.support.world import EPIC_1662, World


def plan(world, *options):
    return json.loads(world.run("plan", world.epic, "--json", *options).stdout)


def leaves(document):
    return {leaf["id"]: leaf for leaf in document["leaves"]}


@pytest.fixture
def shop(tmp_path):
    world = World(tmp_path, dict.fromkeys(TREE, ""))
    world.configure(forge={"repo": "acme/shop"})
    return world


@pytest.mark.parametrize("sample", [s for s in SAMPLES if s["kind"] == "children"], ids=lambda s: s["name"])
def test_a_sample_epic_has_the_labelled_children(shop, sample):
    for number in {*map(int, re.findall(r"\d+", sample["body"])), *sample["expect"]}:
        shop.issue(number, "Any issue")
    shop.epic = 5000
    (shop.issues / "5000.md").write_bytes(sample["body"].encode())
    assert set(leaves(plan(shop))) == set(sample["expect"])


def test_sample_leaves_have_the_labelled_blockers_and_files(shop):
    samples = dict(enumerate((sample for sample in SAMPLES if sample["kind"] != "children"), 500))
    shop.issue(1, "The epic", f"Children: #500–#{max(samples)}")
    for number, sample in samples.items():
        (shop.issues / f"{number}.md").write_bytes(sample["body"].encode())
    found = leaves(plan(shop))
    read = {s["name"]: found[n]["blocked_by" if s["kind"] == "blockers" else "files"] for n, s in samples.items()}
    assert read == {sample["name"]: sorted(sample["expect"]) for sample in samples.values()}


def test_the_text_says_why_each_leaf_waits_and_where_that_was_read(world):
    world.leaf(2, "a.txt")
    world.leaf(3, body="Depends on #2. Fix `b.txt`, as #90 asks.")
    world.leaf(4, body="Blocked by acme/infra#7")
    assert [" ".join(line.split()) for line in world.run("plan", "epic-1").stdout.splitlines()][2:19] == [
        "",
        "Wave 1",
        "#2 Leaf 2 (small)",
        "can start",
        "files: a.txt (from the front matter)",
        "",
        "Wave 2",
        "#3 Leaf 3 (small)",
        "waits for #2",
        'blocked by #2: "Depends on" in #3',
        "files: b.txt (from the text)",
        "",
        "Will not run",
        "#4 Leaf 4 (small)",
        "waits for acme/infra#7, which is in another repository and not known",
        "to be completed",
        'blocked by acme/infra#7: "Blocked by" in #4',
    ]
    assert "warning: #3 mentions #90" in world.run("plan", "epic-1").stdout


def test_json_has_every_leaf_and_waves_have_those_that_can_run(world):
    world.leaf(2, "*.txt", "new.py", size="large")
    world.leaf(3, "a.txt", blocked_by=[2, 4, 9])
    world.leaf(4, state="closed")
    world.issue(9, "Outside", state="closed")
    document = plan(world)
    assert (document["epic"], document["waves"], document["warnings"]) == (1, [[2], [3]], [])
    assert [(leaf["size"], leaf["blocked_by"], leaf["files"], leaf["state"]) for leaf in document["leaves"]] == [
        ("large", [], ["a.txt", "b.txt", "new.py"], "waiting"),
        ("small", [2, 4, 9], ["a.txt"], "waiting"),
        ("small", [], [], "closed"),
    ]


def test_epic_1662_is_planned_whole(world):
    world.epic_1662()
    wave_of = {n: place for place, wave in enumerate(plan(world)["waves"]) for n in wave}
    assert set(wave_of) == {leaf["id"] for leaf in EPIC_1662["leaves"]}
    assert all(wave_of[n] < wave_of[leaf["id"]] for leaf in EPIC_1662["leaves"] for n in leaf["blocked_by"])
    assert len({wave_of[n] for n in (1652, 1653, 1654, 1655)}) == 4


def test_settings_correct_an_issue_whatever_their_spelling(world):
    world.leaf(2, "a.txt")
    world.leaf(3, "b.txt", body="Depends on #2")
    file = world.repo / "orchestrator.toml"
    text = file.read_text() + '[leaves."#3"]\nblocks = "#2"\nfiles = "README.md"\nsize = "large"\n'
    file.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    document = plan(world)
    assert document["waves"] == [[3], [2]]
    assert [leaf["sources"][0] for leaf in document["leaves"]] == ["blocked by #3: settings", "files from the settings"]
    assert (leaves(document)[3]["files"], leaves(document)[3]["size"]) == (["README.md"], "large")


def test_titles_stay_text_in_mermaid_and_in_the_terminal(world):
    world.leaf(2, "a.txt", title='x"] --> evil["\x1b[31m<b>')
    world.leaf(3, "b.txt", blocked_by=2)
    head, first, second, edge = world.run("plan", "1", "--mermaid").stdout.splitlines()
    assert (head, second.strip(), edge.strip()) == ("flowchart LR", 'n3["#35;3 Leaf 3"]', "n2 --> n3")
    assert re.fullmatch(r' +n2\["[^"<>\[\]\x1b]+"\]', first)
    assert "\x1b" not in world.run("plan", "1").stdout


@pytest.mark.parametrize("name", ["epic-1", "1", "#1", "Acme/Shop#1", "https://github.com/acme/shop/issues/1#top"])
def test_every_form_of_epic_is_understood(shop, name):
    shop.leaf(2)
    assert json.loads(shop.run("plan", name, "--json").stdout)["waves"] == [[2]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["soon"], "names no epic"),
        (["acme/other#1"], "this repository is acme/shop"),
        (["7"], "epic 7 does not exist"),
        (["1"], "dependency cycle: #2 → #3 → #2"),
        (["1", "--json", "--mermaid"], "Give one of them"),
    ],
)
def test_bad_input_gives_one_message_and_exit_2(shop, arguments, message):
    shop.leaf(2, blocked_by=3)
    shop.leaf(3, body="Depends on #2")
    done = shop.run("plan", *arguments, code=2)
    assert (done.stdout, message in done.stderr) == ("", True)


def test_plan_writes_nothing_and_calls_no_agent(world):
    def everything():
        return {
            path: path.is_file() and path.read_bytes() for path in world.folder.rglob("*") if "output-" not in path.name
        }

    world.leaf(2)
    before = everything()
    for options in ([], ["--json"], ["--mermaid"]):
        world.run("plan", "1", *options)
    assert everything() == before


def test_scout_estimates_only_missing_footprints_and_they_are_kept(world):
    world.leaf(2, "a.txt")
    world.leaf(3)
    world.leaf(4)
    world.script(role="scout", leaf=3, output={"files": ["*.txt"], "size": "large"})
    world.script(role="scout", leaf=4, output={"files": []})
    scouted = plan(world, "--scout")
    assert sorted(scouted["waves"]) == [[2], [3], [4]]
    assert [leaves(scouted)[3][key] for key in ("files", "size", "sources")] == [
        ["a.txt", "b.txt"],
        "large",
        ["files from the scout"],
    ]
    assert plan(world) == plan(world, "--scout") == scouted
    assert sorted((call["role"], call["leaf"]) for call in world.calls()) == [("scout", 3), ("scout", 4)]
    assert world.git("for-each-ref", "--format=%(refname)", "refs/heads") == "refs/heads/main"
