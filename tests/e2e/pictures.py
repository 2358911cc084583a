"""Makes the README's pictures: runs `gpuvet check` on a simulated machine, and draws its terminal and its report.

It is not a test. scripts/update-pictures runs it.
"""

import contextlib
import fcntl
import os
import pty
import random
import re
import shutil
import struct
import subprocess
import sys
import tempfile
import termios
from html import escape
from pathlib import Path

from conftest import REPOSITORY, Gpuvet
from playwright.sync_api import sync_playwright
from simulation import FIGURES, Simulation

COLUMNS = 100
FONT_SIZE, CELL_WIDTH, LINE_HEIGHT, MARGIN = 13, 7.83, 17, 14
COLOURS = {"31": "#ff7b72", "32": "#56d364", "33": "#e3b341", "35": "#d2a8ff", "36": "#76e3ea", "2": "#8b949e"}


def simulated(folder, build_dir):
    """8 GPUs that differ a little, one of which is too hot to keep its clock."""
    simulation = Simulation(Gpuvet(build_dir / "bin/gpuvet", folder), build_dir, gpus=8)
    simulation.whole = True
    chance = random.Random(1)
    for gpu in range(8):
        for name, figure in FIGURES.items():
            if figure.unit != "%" and name != "all_reduce":
                simulation.scale(name, chance.uniform(0.995, 1.003), gpu=gpu)
    simulation.set(gpu=5, tensor_sustained=561, sm_clock_mhz=1170, temperature_c=88, clock_events=0x20)
    return simulation


def shown_on_terminal(simulation):
    screen, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 50, COLUMNS, 0, 0))
    named = ["unshare", "--map-root-user", "--uts", "sh", "-c", 'hostname gpu017 && exec "$@"', "-"]
    env = simulation.environment(TERM="xterm", NO_COLOR="", GPUVET_STATE_DIR=simulation.folder / "state")
    command = [
        *named,
        simulation.gpuvet.program,
        "check",
        "--budget",
        "5m",
        "--only-show-errors",
        "--output-dir",
        "out",
    ]
    with subprocess.Popen(command, cwd=simulation.gpuvet.folder, env=env, stdout=terminal) as process:
        os.close(terminal)
        sent = b""
        with contextlib.suppress(OSError):  # The last writer has gone.
            while chunk := os.read(screen, 4096):
                sent += chunk
    assert process.returncode == 1, sent
    return sent.decode().splitlines()


def spans(line):
    text, style = "", ""
    # Browsers run plain spaces together.
    for index, part in enumerate(re.split(r"\x1b\[([\d;]*)m", line.replace(" ", "\N{NO-BREAK SPACE}"))):
        if index % 2:
            codes = part.split(";")
            style = "".join(f' fill="{COLOURS[code]}"' for code in codes if code in COLOURS)
            style += ' font-weight="bold"' * ("1" in codes)
        elif part:
            text += f"<tspan{style}>{escape(part)}</tspan>" if style else escape(part)
    return text


def svg_of(lines):
    width, height = round(COLUMNS * CELL_WIDTH) + 2 * MARGIN, len(lines) * LINE_HEIGHT + 2 * MARGIN
    rows = (
        f'<text x="{MARGIN}" y="{MARGIN + FONT_SIZE + row * LINE_HEIGHT}">{spans(line)}</text>\n'
        for row, line in enumerate(lines)
        if line
    )
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" font-size="{FONT_SIZE}"'
        ' font-family="DejaVu Sans Mono,Menlo,Consolas,monospace" fill="#e6edf3">\n'
        f'<rect width="100%" height="100%" rx="6" fill="#161b22"/>\n{"".join(rows)}</svg>\n'
    )


def photograph(page_file, picture):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-lcd-text"])
        page = browser.new_page(viewport={"width": 1000, "height": 814}, offline=True)
        page.goto(page_file.as_uri())
        page.screenshot(path=picture)


def main(build_dir):
    pictures = REPOSITORY / "docs/pictures"
    pictures.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        lines = shown_on_terminal(simulated(folder, build_dir))
        (pictures / "verdict.svg").write_text(svg_of(["\x1b[1m$ gpuvet check\x1b[0m", *lines]))
        photograph(folder / "out/report.html", pictures / "report.png")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
