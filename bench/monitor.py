#!/usr/bin/env python3
"""Measures the monitor's cost at 10 Hz, in CPU time and a benchmark's speed, and exits 1 if a target is missed."""

import contextlib
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from harness import Table, best, measure, output_of, parser

INTERVAL_S = 0.1


@dataclass
class Tally:
    seconds: float = 0
    cpu_seconds: float = 0
    rows: list[dict[str, object]] = field(default_factory=list)


def family_of(pid: int) -> list[int]:
    children = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            if int(stat.read_text().rpartition(") ")[2].split()[1]) == pid:
                children.append(int(stat.parent.name))
    return [pid, *(member for child in children for member in family_of(child))]


def cpu_seconds(pids: list[int]) -> float:
    # The number of a process's CPU clock, as clock_getcpuclockid makes it. /proc counts only hundredths of a second.
    return sum(time.clock_gettime(~pid << 3 | 2) for pid in pids)


@contextlib.contextmanager
def monitoring(gpuvet: Path, tally: Tally) -> Iterator[None]:
    """Counts from the first row with a GPU in it, since starting NVML is a cost that is paid once."""
    with tempfile.NamedTemporaryFile("r") as file:
        words = ["--interval", str(INTERVAL_S), "--output-file", file.name, "--listen", "0", "--only-show-errors"]
        with subprocess.Popen([str(gpuvet), "node", "monitor", *words]) as process:
            try:
                give_up = time.monotonic() + 20
                while "gpu_power:0" not in file.read():
                    if process.poll() is not None or time.monotonic() > give_up:
                        sys.exit("the monitor reads no GPU")
                    time.sleep(INTERVAL_S / 2)
                family = family_of(process.pid)
                start, cpu_before = time.monotonic(), cpu_seconds(family)
                yield
                tally.cpu_seconds += cpu_seconds(family) - cpu_before
                tally.seconds += time.monotonic() - start
                tally.rows += [json.loads(line) for line in file.read().split("\n")[:-1]]
            finally:
                process.terminate()


def main() -> int:
    options = parser(__doc__)
    options.add_argument("--seconds", type=float, default=35, help="to fill with rounds of four runs, of about 14 s")
    arguments = options.parse_args()

    tally = Tally()
    rates: dict[bool, list[float]] = {True: [], False: []}
    start, rounds = time.monotonic(), 0
    while rounds == 0 or (time.monotonic() - start) / rounds * (rounds + 1) < arguments.seconds:
        rounds += 1
        # In this order a steady drift, as of a GPU that warms up, falls on both alike.
        for watched in (False, True, True, False):
            with monitoring(arguments.gpuvet, tally) if watched else contextlib.nullcontext():
                metrics = measure(arguments.gpuvet, "gpu-stream", kernels="TRIAD", block_sizes=512, duration=1)
            rates[watched].append(best(metrics, "STREAM_TRIAD", "_bw"))

    share, hertz = 100 * tally.cpu_seconds / tally.seconds, len(tally.rows) / tally.seconds
    shift = 100 * (statistics.mean(rates[True]) / statistics.mean(rates[False]) - 1)
    spans = {watched: f"{min(values):.1f} to {max(values):.1f}" for watched, values in rates.items()}
    table = Table("Figure", "Measured", "Target")
    table.row("Samples a second", f"{hertz:.1f}", "9 or more", met=hertz >= 9)
    table.row("Share of one core, all processes", f"{share:.2f}%", "under 2%", met=share < 2)
    what = f"STREAM triad: {spans[True]} GB/s with, {spans[False]} without"
    table.row(what, f"{shift:+.3f}%", "within 0.3%", met=abs(shift) < 0.3)

    sampler = arguments.gpuvet.resolve().parent.parent / "libexec/gpuvet/gpuvet-sampler"
    print("\n" + output_of(sampler, "costs", INTERVAL_S))
    print("The busiest row:", json.dumps(max(tally.rows, key=lambda row: float(str(row.get("gpu_power:0", 0))))))
    print("The last run used:", {name: value for name, value in metrics.items() if name.startswith("usage_")})
    return 0 if table.all_met else 1


if __name__ == "__main__":
    sys.exit(main())
