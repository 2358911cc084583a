#!/usr/bin/env python3
"""How many planted defects `gpuvet result outliers` finds, how many healthy nodes it fails, and how fast it is.

Fleets come from make_fleet.py, and are then made messier. No GPU is needed.
"""

import json
import math
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import harness

Row = dict[str, float]
Mess = Callable[[list[Row], random.Random], None]

COMPUTE = ("gemm-flops", "cublaslt-gemm", "model-benchmarks")
# An A100 beside an H100, by the start of a metric's name. The first that fits counts.
OLDER_MODEL = {
    "gemm-flops/fp64": 0.55,
    "gemm-flops/fp32": 0.38,
    "gemm-flops": 0.45,
    "cublaslt-gemm/fp8": 0.2,
    "cublaslt-gemm": 0.38,
    "model-benchmarks": 0.5,
    "mem-bw": 0.47,
    "nccl-bw": 0.62,
    "gpu-copy-bw": 0.72,
}
MOST_FALSE_ALARMS = 0.002
# Fewer nodes, or a smaller share of their fleet, are not believed to be a slower model.
FEW_OF_A_MODEL = 5
LEAST_MODEL_SHARE = 0.08
USUAL_MODEL_SHARE = 0.25
STATUSES = ("fail", "error", "warn", "pass")
SECOND_MODEL = "second model"


def speed_up(row: Row, factor_of: Callable[[str], float]) -> None:
    for name, value in row.items():
        if "return_code" not in name:
            factor = factor_of(name)
            row[name] = value / factor if "_time" in name else value * factor


def offsets(rows: list[Row], rng: random.Random) -> None:
    """Each GPU is up to 1.5% off in all its compute, and the slowest sets the pace of what all do together."""
    for row in rows:
        gpus = {f":{rank}": 1 + rng.uniform(-0.015, 0.015) for rank in range(8)}
        slowest = min(gpus.values())
        factors = {name: gpus.get(name[-2:], slowest) if name.startswith(COMPUTE) else 1 for name in row}
        speed_up(row, factors.__getitem__)


def heavy_tails(rows: list[Row], rng: random.Random) -> None:
    """Student's t with 3 degrees of freedom, 0.5% wide."""

    def noise(_: str) -> float:
        return math.exp(0.005 * rng.gauss(0, 1) / math.sqrt(rng.gammavariate(1.5, 2 / 3)))

    for row in rows:
        speed_up(row, noise)


def spikes(rows: list[Row], rng: random.Random) -> None:
    """One reading in 1,000 is 5 to 30% slow."""
    for row in rows:
        speed_up(row, lambda _: rng.uniform(0.7, 0.95) if rng.random() < 0.001 else 1)


def second_model(share: float, factors: dict[str, float]) -> Mess:
    def mix(rows: list[Row], rng: random.Random) -> None:
        by_name = {
            name: next((factor for start, factor in factors.items() if name.startswith(start)), 1)
            for row in rows
            for name in row
        }
        for row in rng.sample(rows, round(share * len(rows))):
            speed_up(row, by_name.__getitem__)
            row[SECOND_MODEL] = 1

    return mix


ONE_RATIO = "offsets, tails, 30% at 0.6 of compute"
MESSES: dict[str, list[Mess]] = {
    "as generated": [],
    "offsets": [offsets],
    "offsets, heavy tails": [offsets, heavy_tails],
    "offsets, spikes": [offsets, spikes],
    "all, 30% older model": [offsets, heavy_tails, spikes, second_model(0.3, OLDER_MODEL)],
    "offsets, tails, 3% older model": [offsets, heavy_tails, second_model(0.03, OLDER_MODEL)],
    ONE_RATIO: [offsets, heavy_tails, second_model(0.3, dict.fromkeys(COMPUTE, 0.6))],
}


def generate(make_fleet: Path, nodes: int, metrics: int, seed: int, folder: Path) -> Path:
    harness.output_of(
        sys.executable, make_fleet, "--nodes", nodes, "--metrics", metrics, "--seed", seed, "--out", folder
    )
    return folder / "results-summary.jsonl"


def outcomes(gpuvet: Path, results: Path) -> dict[str, set[str]]:
    """The statuses of each node's findings."""
    command = [str(gpuvet), "result", "outliers", "--json", str(results)]
    found: dict[str, set[str]] = {}
    for finding in json.loads(subprocess.run(command, capture_output=True, check=False).stdout)["findings"]:
        found.setdefault(finding.get("node", ""), set()).add(finding["status"])
    return found


def messy_lines(clean: Path, mess: list[Mess], seed: int) -> tuple[dict[str, str], set[str]]:
    """Each node's line, and the nodes of the second model."""
    rows = [json.loads(line) for line in clean.read_text().splitlines()]
    names = [row.pop("node") for row in rows]
    rng = random.Random(seed)
    for step in mess:
        step(rows, rng)
    by_name = dict(zip(names, rows, strict=True))
    second = {name for name, row in by_name.items() if row.pop(SECOND_MODEL, 0)}
    return {name: json.dumps({**row, "node": name}) + "\n" for name, row in by_name.items()}, second


def due_to_slower(nodes: int, fleet: int, has_signs: bool) -> set[str]:
    """What docs/outliers.md gives a healthy node of a slower model."""
    if nodes < FEW_OF_A_MODEL or nodes < LEAST_MODEL_SHARE * fleet:
        return {"error"} if has_signs else {"fail", "error"}
    if nodes < USUAL_MODEL_SHARE * fleet:
        return {"warn"} if has_signs else {"error"}
    return {"warn", "pass"} if has_signs else {"warn"}


def tally(
    gpuvet: Path, lines: dict[str, str], second: set[str], has_signs: bool, size: int, folder: Path
) -> Counter[str]:
    """Cuts the nodes into fleets of one size."""
    defective = json.loads((folder / "truth.json").read_text())
    counts: Counter[str] = Counter()
    for start in range(0, len(lines) - size + 1, size):
        names = list(lines)[start : start + size]
        (folder / "messy.jsonl").write_text("".join(lines[name] for name in names))
        found = outcomes(gpuvet, folder / "messy.jsonl")
        slower = len(second.intersection(names))
        for name in names:
            worst = next(status for status in STATUSES if status in found[name])
            kind = "defective" if name in defective else "healthy"
            is_of_few = (slower if name in second else size - slower) < FEW_OF_A_MODEL
            if name in defective:
                due = {"fail", "error"} if is_of_few else {"fail"}
            elif name in second:
                due = due_to_slower(slower, size, has_signs)
            else:
                due = {"error"} if is_of_few else {"warn", "pass"}
            counts.update([kind, f"{kind} {worst}"])
            counts[f"{kind} undue"] += worst not in due
    return counts


def measure_rates(gpuvet: Path, make_fleet: Path, sizes: list[int], metrics: int, seeds: int, folder: Path) -> bool:
    counts: dict[tuple[int, str], Counter[str]] = {(size, name): Counter() for size in sizes for name in MESSES}
    for seed in range(seeds):
        clean = generate(make_fleet, max(sizes), metrics, seed, folder)
        for name, mess in MESSES.items():
            lines, second = messy_lines(clean, mess, seed)
            for size in sizes:
                counts[size, name] += tally(gpuvet, lines, second, name != ONE_RATIO, size, folder)
    table = harness.Table(
        "Nodes", "Fleet", "Defective: failed, not judged, warned, passed", "Healthy: the same", "Misjudged: of each"
    )
    for (size, name), count in counts.items():
        cells = [", ".join(str(count[f"{kind} {status}"]) for status in STATUSES) for kind in ("defective", "healthy")]
        missed, alarms = count["defective undue"], count["healthy undue"]
        met = missed == 0 and alarms <= MOST_FALSE_ALARMS * count["healthy"]
        table.row(str(size), name, *cells, f"{missed}, {alarms}", met=met)
    return table.all_met


def cost(gpuvet: Path, results: Path) -> tuple[float, float]:
    """CPU seconds and peak megabytes."""
    with subprocess.Popen([gpuvet, "result", "outliers", "--json", results], stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) != 1:
        sys.exit(f"gpuvet did not fail the planted defects of {results}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6


def parse_seconds(results: Path) -> float:
    start = time.process_time()
    with results.open() as lines:
        for line in lines:
            json.loads(line)
    return time.process_time() - start


def measure_speed(gpuvet: Path, make_fleet: Path, folder: Path) -> bool:
    table = harness.Table("2,000 metrics a node, CPU time", "Measured", "Target")
    results = generate(make_fleet, 1000, 2000, 0, folder)
    parse = min(parse_seconds(results) for _ in range(3))
    small = min(cost(gpuvet, results)[0] for _ in range(3))
    table.row("1,000 nodes", f"{small:.2f} s, {small / parse:.2f} of Python's parse", "0.7", met=small <= 0.7 * parse)
    results = generate(make_fleet, 10000, 2000, 0, folder)
    large, megabytes = min(cost(gpuvet, results) for _ in range(3))
    table.row("10,000 nodes", f"{large:.2f} s, {large / small:.1f} times that", "12", met=large <= 12 * small)
    table.row("10,000 nodes, memory", f"{megabytes:.0f} MB", "600", met=megabytes <= 600)
    return table.all_met


def main() -> int:
    parser = harness.parser(__doc__)
    parser.add_argument("make_fleet", type=Path, help="the path of make_fleet.py")
    parser.add_argument("--only", choices=["rates", "speed"])
    parser.add_argument("--nodes", type=int, nargs="+", default=[8, 20, 100, 1000], help="fleet sizes, for the rates")
    parser.add_argument("--metrics", type=int, default=2000, help="for the rates")
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    met = []
    with tempfile.TemporaryDirectory() as folder:
        # First, since a child's peak memory counts this process's at the time of its start.
        if args.only != "rates":
            met.append(measure_speed(args.gpuvet, args.make_fleet, Path(folder)))
            print()
        if args.only != "speed":
            met.append(measure_rates(args.gpuvet, args.make_fleet, args.nodes, args.metrics, args.seeds, Path(folder)))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
