"""A real browser, on the console of a real service."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=60_000)


@contextmanager
def chromium(*loopback_names):
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        # The pages are on loopback, and nothing else is to be looked up.
        rules = [*(f"MAP {name} 127.0.0.1" for name in loopback_names), "MAP * ~NOTFOUND", "EXCLUDE 127.0.0.1"]
        yield playwright.chromium.launch(executable_path=program, args=[f"--host-resolver-rules={', '.join(rules)}"])


@contextmanager
def watched_page(browser, origin, **options):
    """A page that may raise no error, break no rule of its policy, and ask no other origin for anything."""
    context, faults = browser.new_context(base_url=origin, **options), []
    page = context.new_page()
    own = (f"{origin}/", f"blob:{origin}/", "data:")
    page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
    page.on("pageerror", lambda error: faults.append(error.stack))
    # The browser logs each refusal of the API too, and those are the tests' to judge.
    page.on("console", lambda line: line.type != "error" or "Failed to load" in line.text or faults.append(line.text))
    try:
        yield page
    finally:
        context.close()
    assert faults == []


def drop(page, *paths):
    """Drag files or folders from the desktop onto the page's drop zone."""
    zone = page.locator(".drop")
    zone.scroll_into_view_if_needed()
    box, browser = zone.bounding_box(), page.context.new_cdp_session(page)
    data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
    for step in ("dragEnter", "dragOver", "drop"):
        browser.send("Input.dispatchDragEvent", {"type": step, "x": box["x"] + 20, "y": box["y"] + 20, "data": data})


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()
