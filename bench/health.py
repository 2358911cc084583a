#!/usr/bin/env python3
"""Times `gpuvet node health` beside `nvidia-smi -q`, and exits 1 if it is too slow or finds fault with this machine."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import Table, parser

TARGET_S = 1


def seconds_of(*command: object) -> float:
    """Whatever its exit code, since a bad verdict is reported in the table."""
    start = time.monotonic()
    subprocess.run([str(word) for word in command], capture_output=True, check=False)
    return time.monotonic() - start


def spread(seconds: list[float]) -> str:
    return f"{statistics.median(seconds):.3f} s ({min(seconds):.3f} to {max(seconds):.3f})"


def print_readings(folder: Path) -> None:
    print("\nThe readings, slowest first:")
    readings = json.loads((folder / "health.json").read_text())["looks"][0]["readings"]
    for reading in sorted(readings, key=lambda one: -one["seconds"]):
        values = {**reading.get("numbers", {}), **reading.get("texts", {})}
        counters = reading.get("counters", {})
        values |= {"counters": len(counters), "their sum": sum(counters.values())} if counters else {}
        what = f"{reading['check']} {reading['part'][:12]}"
        print(f"{1000 * reading['seconds']:7.1f} ms  {what:27} {reading['state']:12}", reading.get("reason", values))


def main() -> int:
    options = parser(__doc__)
    options.add_argument("--runs", type=int, default=6, help="of each command, at about 1.5 s a round")
    arguments = options.parse_args()
    if arguments.runs < 1:
        options.error("--runs must be 1 or more")
    if not shutil.which("nvidia-smi"):
        sys.exit("nvidia-smi was not found; this needs a machine with an NVIDIA GPU")

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["GPUVET_STATE_DIR"] = name
        health = [arguments.gpuvet, "node", "health"]
        commands = {"whole": health, "no cuda": [*health, "--skip", "cuda"], "smi": ["nvidia-smi", "-q"]}
        times: dict[str, list[float]] = {key: [] for key in commands}
        for _ in range(arguments.runs):
            for key, command in commands.items():
                times[key].append(seconds_of(*command))
        last = subprocess.run([*map(str, health), "--output-dir", name], capture_output=True, text=True, check=False)
        if not (folder / "verdict.json").exists():
            sys.exit(f"node health exited with {last.returncode}:\n{last.stderr}")
        verdict = json.loads((folder / "verdict.json").read_text())["verdict"]

        table = Table("Figure", "Measured", "Target")
        met = max(times["whole"]) <= TARGET_S
        table.row("`node health`: median (range)", spread(times["whole"]), f"at most {TARGET_S} s, each time", met=met)
        table.row("Its verdict", verdict, "pass", met=verdict == "pass")
        print(f"\nWith --skip cuda: {spread(times['no cuda'])}\nnvidia-smi -q:    {spread(times['smi'])}\n")
        print(last.stdout, end="")
        print_readings(folder)
    return 0 if table.all_met else 1


if __name__ == "__main__":
    sys.exit(main())
