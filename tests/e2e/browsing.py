"""Opens a report in the distribution's Chromium. Import `chromium` and `browse` to use them."""

import csv
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

# Markup, the end of a script, a formula, quotes, a separator and a way out of a folder.
ODD_NAME = '=1+1,"x"</script><img src=x>&amp;\'../é'


class Report:
    """`page` is Playwright's."""

    def __init__(self, page):
        self.page = page

    def verdict(self):
        return self.page.locator("main:visible > .verdict strong").text_content()

    def sections(self):
        return self.page.locator("main:visible > section > h2").all_text_contents()

    def section(self, title):
        heading = self.page.get_by_role("heading", name=title, exact=True, level=2)
        return self.page.locator("main:visible > section").filter(has=heading)

    def rows(self, title):
        """Those shown of the section's first table, by their headings."""
        table = self.section(title).locator("table").first
        head, *rows = table.evaluate("t => [...t.rows].map(r => [...r.cells].map(c => c.textContent.trim()))")
        return [dict(zip(head, row, strict=True)) for row in rows]

    def column(self, title, heading):
        return [row[heading] for row in self.rows(title)]

    def search(self, title, words):
        self.section(title).get_by_role("searchbox").fill(words)

    def export(self, title):
        with self.page.expect_download() as download:
            self.section(title).get_by_role("button", name="Export CSV").first.click()
        with Path(download.value.path()).open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))

    def open(self, link):
        """Clicks what leads to a node."""
        link.click()
        self.page.locator("#node").wait_for()

    def charts(self, title):
        return self.section(title).locator("svg > title").all_text_contents()


@pytest.fixture(scope="module")
def chromium():
    program = shutil.which("chromium")
    if not program or program.startswith("/snap/"):
        assert "ID=debian" not in Path("/etc/os-release").read_text().split(), "run scripts/setup --tests"
        pytest.skip("there is no Chromium, other than a snap")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def browse(chromium):
    """Every page is offline, and fails its test if it asks for anything but its own file or logs anything."""
    faults = []
    with chromium.new_context(offline=True) as context:
        context.set_default_timeout(20_000)

        def browse(file):
            page = context.new_page()
            page.on("pageerror", faults.append)
            page.on("console", faults.append)
            page.on("request", lambda request: request.url.startswith(file.as_uri()) or faults.append(request))
            page.goto(file.as_uri())
            return Report(page)

        yield browse
    assert not faults
