"""The report, in a real browser."""

import re
import shutil
import urllib.error
import urllib.request
from pathlib import Path
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect, sync_playwright

from orchestrator.leaf.record import EpicRecord, LeafRecord
from orchestrator.views.report.drawing import NODE_HEIGHT, NODE_WIDTH
from orchestrator.views.report.facts import Report
from orchestrator.views.report.page import html
from orchestrator.views.status import Status
from tests.support.needs import need
from tests.support.world import finding, wait_until

CHROMIUM = shutil.which("chromium")
TRAP = "<img src=x onerror=\"document.title='ran'\"></details></svg> [link](x) \x1b[31m"


@pytest.fixture
def page():
    need(CHROMIUM, "needs chromium on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-background-networking"])
        page = browser.new_page(viewport={"width": 1100, "height": 800})
        page.fetched, page.complaints = [], []
        page.on("request", lambda request: page.fetched.append(request.url))
        page.on("console", lambda message: page.complaints.append(message.text))
        yield page
        browser.close()


def test_the_report_tells_the_run_fetches_nothing_and_keeps_text_as_text(world, page):
    world.leaf(2, "a.txt", title=TRAP)
    world.leaf(3, "b.txt", blocked_by=[2])
    world.script(role="implement", leaf=2, output={"root_cause": f"Cause {TRAP}"})
    world.script(role="review", leaf=2, lens="security", round=1, output={"findings": [finding(title=TRAP)]})
    world.script(role="skeptic", skeptic=1, output={"real": False, "reason": "A guard stops it."})
    world.script(role="implement", leaf=3, write={"b.txt": "BROKEN"})
    world.wave(code=1)
    url = Path(world.run("report", 1).stdout.strip()).as_uri()
    page.goto(url)

    assert page.fetched == [url] and not page.complaints and page.title() == "epic-1: The epic"
    assert page.locator("img").count() == 0 and "\x1b" not in page.content()
    assert [page.locator(css).count() for css in (".node.landed", ".node.failed", ".edge", "circle")] == [1, 1, 1, 1]
    cells = page.locator("tr", has_text="security").inner_text().split()
    assert cells == ["security", "1", "0", "1", "0", "0", "4", "$0.04", "$0.04"]
    expect(page.locator("#leaf-3")).to_contain_text("b.txt:BROKEN", use_inner_text=True)
    page.click(".node.landed")
    for part in ("Cause <img", "Refutes. A guard stops it.", "Confirms. It is so.", "green test"):
        expect(page.locator("#leaf-2")).to_contain_text(part, use_inner_text=True)

    backgrounds = set()
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(backgrounds) == 2

    text = world.run("report", 1, "--markdown").stdout
    assert "| security | 1 | 0 | 1 | 0 | $0.04 |" in text and not re.search(r"<img|\x1b|[^\\]\[link", text)


def test_two_hundred_leaves_neither_overlap_nor_widen_the_page(page):
    title = "A long title for a leaf " * 3
    rows = [LeafRecord(1, n, title, needs=(n // 2,) if n % 3 else ()) for n in range(2, 202)]
    page.set_content(html(Report(Status(EpicRecord(1, "Large", "main"), rows, []), [], {}, {})))
    boxes = page.eval_on_selector_all(".node rect", "all => all.map(box => box.getBoundingClientRect().toJSON())")
    assert len({(box["x"], box["y"]) for box in boxes}) == 200 and min(box["height"] for box in boxes) >= 24
    assert page.evaluate("document.documentElement.scrollWidth") <= 1100


def test_no_edge_of_the_graph_crosses_a_box_or_leaves_the_picture(page):
    needs = {2: (), 3: (2,), 4: (3, 7), 5: (4, 6, 8), 6: (), 7: (), 8: (2,), 9: (), 10: (9,), 11: (10, 12), 12: ()}
    rows = [LeafRecord(1, n, f"Leaf {n}", needs=needed) for n, needed in needs.items()]
    page.set_content(html(Report(Status(EpicRecord(1, "Long edges", "main"), rows, []), [], {}, {})))
    boxes = page.eval_on_selector_all(".node rect", "all => all.map(box => box.getBBox()).map(b => [b.x, b.y])")
    along = "e => Array.from({length: e.getTotalLength()}, (_, at) => e.getPointAtLength(at)).map(p => [p.x, p.y])"
    edges = page.eval_on_selector_all(".edge", f"all => all.map({along})")
    points = [point for edge in edges for point in edge]
    height = page.eval_on_selector(".edge", "edge => edge.ownerSVGElement.height.baseVal.value")

    assert len(edges) == 10
    for left, top in boxes:
        assert not [(x, y) for x, y in points if left + 1 < x < left + NODE_WIDTH - 1 and top <= y <= top + NODE_HEIGHT]
    assert all(0 <= y < height for _, y in points)


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_each_stage_of_the_timeline_has_a_colour_of_its_own(page, scheme):
    page.emulate_media(color_scheme=scheme)
    happened = [
        SimpleNamespace(at=at, leaf=2, lane=1, kind="stage", text=stage) for at, stage in enumerate(["prove", "fix"])
    ]
    page.set_content(html(Report(Status(EpicRecord(1, "Stages", "main"), [], []), happened, {}, {})))
    colours = page.eval_on_selector_all("#stages .tag", "all => all.map(tag => getComputedStyle(tag).color)")
    assert len(set(colours)) == 9


def test_a_served_report_stays_current_and_answers_only_to_loopback_names(world, page):
    world.leaf(2, "a.txt")
    server = world.start("report", 1, "--serve")
    url = wait_until(lambda: re.search(r"http://127.0.0.1:\d+/", Path(f"{server.log}.out").read_text()))[0]
    page.goto(url)
    page.click("summary")
    world.wave()
    expect(page.locator("#leaf-2")).to_contain_text("Decision trace", use_inner_text=True, timeout=30_000)
    expect(page.locator(".tiles")).to_contain_text("1 of 1", timeout=30_000)
    with pytest.raises(urllib.error.HTTPError, match="403"):
        urllib.request.urlopen(urllib.request.Request(url, headers={"Host": "elsewhere.invalid"}))
