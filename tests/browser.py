import contextlib
import shutil

import pytest


@contextlib.contextmanager
def opened(path):
    """A page from disk in headless Chromium. It may make no request and raise no error."""
    chromium = (
        shutil.which("chromium") or shutil.which("chromium-browser") or pytest.skip("no Chromium")
    )
    from playwright.sync_api import sync_playwright

    faults = []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on(
            "request",
            lambda r: r.url.startswith(("file:", "data:", "blob:")) or faults.append(r.url),
        )
        page.goto(path.as_uri())
        yield page
    assert faults == []
