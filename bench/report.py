#!/usr/bin/env python3
"""Measures the report of a fleet: its size, and how soon Chromium has it ready. Exits 1 if a target is missed."""

import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import Table, parser
from playwright.sync_api import Browser, sync_playwright

TARGET_MB = 10
TARGET_S = 2
PAINTED = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"


def seconds_to_use(browser: Browser, file: Path) -> tuple[float, float]:
    """Until a search of the heat map is answered and painted; and from there, until the worst node is open."""
    with browser.new_context(offline=True) as context:
        page = context.new_page()
        start = time.monotonic()
        page.goto(file.as_uri())
        link = page.locator(".heat tbody a").first
        page.locator("#heat-map input").fill(link.text_content() or "")
        page.evaluate(PAINTED)
        usable = time.monotonic()
        link.click()
        page.locator("#node h1").first.wait_for()
        page.evaluate(PAINTED)
        return usable - start, time.monotonic() - usable


def main() -> int:
    arguments = parser(__doc__)
    arguments.add_argument("results", type=Path, help="1,000 nodes of 2,000 metrics, as results-summary.jsonl")
    arguments.add_argument("--chromium", default=shutil.which("chromium"))
    options = arguments.parse_args()
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        command = [options.gpuvet, "result", "report", options.results, "--output-dir", folder, "--json"]
        start = time.monotonic()
        done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
        writing_s = time.monotonic() - start
        if done.returncode not in (0, 1):
            sys.exit(f"gpuvet exited with {done.returncode}")
        file = Path(json.loads(done.stdout)["file"])
        size_mb = file.stat().st_size / 1e6
        browser = playwright.chromium.launch(executable_path=options.chromium)
        usable_s, opening_s = zip(*(seconds_to_use(browser, file) for _ in range(5)), strict=True)

    table = Table("What", "Measured", "Target")
    table.row("Size", f"{size_mb:.2f} MB", f"at most {TARGET_MB} MB", met=size_mb <= TARGET_MB)
    for what, seconds in (("Usable after opening", usable_s), ("Opening a node", opening_s)):
        median = statistics.median(seconds)
        measured = f"{median:.2f} s ({min(seconds):.2f} to {max(seconds):.2f})"
        table.row(what, measured, f"within {TARGET_S} s", met=median <= TARGET_S)
    print(f"\nReading, judging and writing took {writing_s:.2f} s.")
    return 0 if table.all_met else 1


if __name__ == "__main__":
    sys.exit(main())
