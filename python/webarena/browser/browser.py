"""The sandbox's browser, which outlasts each program: `from browser import page, context, focus`.

Run as a program, with the task's start as JSON, it starts that browser.
"""

import atexit
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from playwright.sync_api import Page, sync_playwright

STATE = Path("/tmp/browser.json")
PROFILE = Path("/scratch/browser")
WIDTH, HEIGHT = 1320, 900
VIEWPORT = {"width": 1280, "height": 720}
FLAGS = """--no-sandbox --test-type --no-first-run --disable-dev-shm-usage --disable-gpu --disable-quic --disable-sync
--disable-background-networking --disable-component-update --password-store=basic --remote-debugging-port=0""".split()  # noqa: SIM905


def launch() -> int:
    """Returns the port on which the browser is driven."""
    quiet: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "start_new_session": True}
    # Without an abstract socket, sandboxes that share a network do not see each other's displays.
    screen = ["-screen", "0", f"{WIDTH}x{HEIGHT}x24", "-nolisten", "local", "-noreset", "-displayfd", "1"]
    display = subprocess.Popen(["Xvfb", ":77", *screen], stdout=subprocess.PIPE, **quiet)
    assert display.stdout and display.stdout.readline(), "The display did not start."
    window = ["--window-position=0,0", f"--user-data-dir={PROFILE}"]
    environment = {**os.environ, "DISPLAY": ":77"}
    process = subprocess.Popen(
        ["chromium", *FLAGS, *window, "about:blank"], env=environment, stdout=subprocess.DEVNULL, **quiet
    )
    port = PROFILE / "DevToolsActivePort"
    while not (port.exists() and port.read_text()):
        assert process.poll() is None, "The browser did not start."
        time.sleep(0.05)
    return int(port.read_text().split()[0])


def id_of(tab: Page) -> str:
    session = tab.context.new_cdp_session(tab)
    target = session.send("Target.getTargetInfo")["targetInfo"]["targetId"]
    session.detach()
    return str(target)


def focus(tab: Page) -> None:
    """Makes this the current tab."""
    tab.bring_to_front()
    STATE.write_text(json.dumps({**state, "tab": id_of(tab)}))


def log_in(path: str) -> None:
    login = json.loads(Path(path).read_bytes())
    context.add_cookies(login.get("cookies", []))
    tab = context.new_page()
    tab.route("**/*", lambda route: route.fulfill(body="", content_type="text/html"))
    for origin in login.get("origins", []):
        tab.goto(origin["origin"])
        tab.evaluate("items => items.forEach(i => localStorage.setItem(i.name, i.value))", origin["localStorage"])
    tab.close()
    Path(path).unlink()


def open_tabs(urls: list[str]) -> None:
    # Playwright's own viewport would end with this program.
    session = context.new_cdp_session(context.pages[0])
    window = session.send("Browser.getWindowForTarget")["windowId"]
    session.send("Browser.setContentsSize", {"windowId": window, **VIEWPORT})
    tabs = [context.pages[0], *(context.new_page() for _ in urls[1:])]
    for tab, url in zip(tabs, urls, strict=False):
        response = tab.goto(url, timeout=120_000)
        assert not response or response.status < 500, f"{url} answers with {response and response.status}."
    focus(tabs[0])


state = {"port": launch()} if __name__ == "__main__" else json.loads(STATE.read_text())
playwright = sync_playwright().start()
context = playwright.chromium.connect_over_cdp(f"http://127.0.0.1:{state['port']}").contexts[0]

if __name__ == "__main__":
    start = json.loads(sys.argv[1])
    if start.get("login"):
        log_in(start["login"])
    open_tabs(start["tabs"])
else:
    tabs = context.pages or [context.new_page()]
    page = next((tab for tab in tabs if id_of(tab) == state["tab"]), tabs[-1])
    # Only a view lacks this folder. The Actor's tab is graded, so a view leaves it alone.
    if not Path("/memory").exists():
        left, page = page, context.new_page()
        atexit.register(left.bring_to_front)
        atexit.register(page.close)
        page.goto(left.url)
