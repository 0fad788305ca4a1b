"""Makes docs/images/ from a fresh demo: `make screenshots`."""

import tempfile
from pathlib import Path

from playwright.sync_api import Page, expect

from tests.browser.chromium import approve, running_chromium, sign_in, state
from tests.installation import Installation

IMAGES = Path(__file__).parent / "images"
WIDTH, HEIGHT = 1360, 664


def photograph(page: Page) -> None:
    page.screenshot(path=IMAGES / "queue.png")
    page.get_by_role("link", name="INV8420").click()
    approve(page, "Purchasing agreed to the surcharge.")
    expect(state(page)).to_have_text("confirmed")
    page.reload()  # for the rail's counts
    # Not `full_page`, which would cut the rail off at the window's height.
    height = page.evaluate("document.documentElement.scrollHeight")
    page.set_viewport_size({"width": WIDTH, "height": height})
    page.screenshot(path=IMAGES / "case.png")


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        Installation(folder, embedded=True) as demo,
        running_chromium() as browser,
    ):
        demo.start("demo")
        page = browser.new_page(viewport={"width": WIDTH, "height": HEIGHT})
        page.goto(demo.url)
        sign_in(page, "reviewer", demo.announced("Password"))
        photograph(page)


if __name__ == "__main__":
    main()
