"""Takes the README's two pictures from a run of the demo. It needs chromium on PATH."""

import html
import re
import shutil

from playwright.sync_api import sync_playwright

from benchmarks.rig import scratch
from tests.support.environment import ROOT
from tests.support.terminal import Terminal
from tests.support.world import wait_until

COLOURS = {"green": "#58c783", "blue": "#75abff", "brown": "#e3b04b", "cyan": "#4fc7d1", "red": "#ff8581"}


def busy_screen(terminal):
    """The screen as HTML, if some leaves have landed and a review is half back."""
    with terminal.turn:
        screen = terminal.screen
        text = "\n".join(screen.display)
        if not (re.search(r"[2-5]/[0-9]+ landed", text) and re.search(r"✓.* ·| ·.*✓", text) and "waiting" in text):
            return None
        cells = ([screen.buffer[y][x] for x in range(screen.columns)] for y in range(screen.lines))
        style = "<span style='color:{};font-weight:{}'>{}</span>"
        return "\n".join(
            "".join(
                style.format(COLOURS.get(c.fg, "#dde3ec"), 700 if c.bold else 400, html.escape(c.data)) for c in row
            )
            for row in cells
        )


def main():
    chromium = shutil.which("chromium")
    with scratch() as folder, sync_playwright() as playwright:
        terminal = Terminal(["demo", "--dir", folder / "demo"], folder, lines=20)
        screen = wait_until(lambda: busy_screen(terminal))
        assert terminal.wait() == 0
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])
        page = browser.new_page(viewport={"width": 1100, "height": 900})
        frame = "background:#11151c;padding:14px;width:fit-content;font:14px/1.35 'DejaVu Sans Mono',monospace"
        page.set_content(f'<pre style="{frame}">{screen}</pre>')
        page.locator("pre").screenshot(path=ROOT / "docs/live.png")
        page.goto((folder / "demo/report.html").as_uri())
        page.screenshot(path=ROOT / "docs/report.png")


if __name__ == "__main__":
    main()
