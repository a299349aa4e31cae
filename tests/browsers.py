"""Real browsers, which can reach loopback alone."""

import os
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

OTHER_HOST = "mlflow.test"  # Another name for this machine.
_PROGRAMS = {"chromium": ["chromium", "chromium-browser"], "firefox": ["firefox-esr", "firefox"]}
_RULES = f"MAP {OTHER_HOST} 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
_OPTIONS = {
    "chromium": {"args": ["--disable-gpu", "--disable-quic", f"--host-resolver-rules={_RULES}"]},
    "firefox": {
        "channel": "moz-firefox",
        "firefox_user_prefs": {
            "network.dns.localDomains": OTHER_HOST,
            "network.dns.forceResolve": "127.0.0.1",
            "network.proxy.type": 0,
        },
    },
}
expect.set_options(timeout=20_000)


@contextmanager
def launched(name):
    path = next(filter(None, map(shutil.which, _PROGRAMS[name])), None)
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not on PATH")
    with sync_playwright() as playwright:
        browser = getattr(playwright, name).launch(executable_path=path, **_OPTIONS[name])
        yield browser
        browser.close()


@contextmanager
def strict_page(browser):
    """Whatever a test does, the page may report no error and ask for nothing but a file."""
    context = browser.new_context(viewport={"width": 1280, "height": 900})
    page, faults = context.new_page(), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda r: r.url.startswith(("file:", "data:")) or faults.append(r.url))
    yield page
    assert page.evaluate("window.hacked") is None
    context.close()
    assert faults == []


def find(page, query):
    page.keyboard.press("/")
    page.keyboard.type(query)
    page.keyboard.press("Enter")


def back(page):
    """As the reader's button does. It returns once the page has answered."""
    page.evaluate(
        "new Promise((done) => { addEventListener('popstate', () => done(), { once: true });"
        " history.back(); })"
    )
