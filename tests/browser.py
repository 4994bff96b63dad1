import contextlib
import shutil

import pytest


@contextlib.contextmanager
def opened(path, **options):
    """A file or an address in headless Chromium. It may ask for nothing elsewhere, and raise no error."""
    address = path if isinstance(path, str) else path.as_uri()
    chromium = (
        shutil.which("chromium") or shutil.which("chromium-browser") or pytest.skip("no Chromium")
    )
    from playwright.sync_api import sync_playwright

    faults = []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page(**options)
        page.on("pageerror", lambda error: faults.append(error))
        page.on(
            "request",
            lambda r: (
                r.url.startswith(("file:", "data:", "blob:", address)) or faults.append(r.url)
            ),
        )
        page.goto(address)
        yield page
    assert faults == []
