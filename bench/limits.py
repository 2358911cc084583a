#!/usr/bin/env python3
"""Times the refusal of inputs beyond the limits under a cap of 1 GB, and each input at ten times its usual size.

It counts CPU time, so the machine may be busy, and needs GNU time. Exits 1 if a target is missed.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from harness import Table, parser
from oversized import ACTOR, EXCESSES, HOSTS, MEMORY_CAP, SUITE, command, lines, rules, stage, suite

MAX_REFUSAL_SECONDS = 1
MAX_GROWTH = 12
DIAGNOSIS = "result diagnosis -d results.jsonl -r rules.yaml -b baseline.json --output-file-format jsonl"


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float


@dataclass(frozen=True)
class Input:
    """`files` gives the texts by their names, for a size."""

    name: str
    usual: int
    words: str
    files: Callable[[int], dict[str, str]]


def hosts(text: str) -> dict[str, str]:
    return {"input": text, "suite.yaml": suite({"command": command()})}


def fleet(nodes: int, metrics: int, exact_patterns: bool = False, each: int = 100) -> dict[str, str]:
    """A benchmark has `each` of the metrics."""
    values = {f"b{number // each}/metric_{number % each}_bw": 0.5 for number in range(metrics)}
    patterns = values if exact_patterns else {name.partition("/")[0] + "/.*_bw" for name in values}
    return {
        "results.jsonl": lines(json.dumps({"node": "n#", **values}), nodes),
        "baseline.json": json.dumps(values),
        "rules.yaml": rules(patterns),
    }


def broken_baseline(nodes: int) -> dict[str, str]:
    files = fleet(nodes, 2000)
    return files | {"rules.yaml": files["rules.yaml"].replace("x > 1", "x > 0")}


def monitor_csv(rows: int) -> dict[str, str]:
    headings = ",".join(f"GPU{gpu}_{name}" for gpu in range(8) for name in ("Usage", "Memory_Usage", "Temperature"))
    body = "".join(f"{1_700_000_000 + row}{f',{row % 97}.5' * 24}\n" for row in range(rows))
    return {"input.csv": f"Timestamp,{headings}\n{body}"}


def records(count: int) -> dict[str, str]:
    text = lines('{"metric": "step_time", "value": 1.#, "unit": "ms"}', count)
    return {"records": text, "input": suite({"command": command("cat records >&$DATA_FD")})}


INPUTS = (
    Input("Suite entries", 150, SUITE, lambda n: {"input": suite({f"command:{i}": command() for i in range(n)})}),
    Input("Matrix combinations", 100, SUITE, lambda n: {"input": suite({"command": command(ranks=8, runs=n)})}),
    Input("Hosts in a plain file", 5000, HOSTS, lambda n: hosts(lines("n# slots=8", n))),
    Input("Hosts in INI", 5000, HOSTS, lambda n: hosts(lines("n# ansible_host=a# ansible_port=22", n))),
    Input("Hosts in YAML", 5000, HOSTS, lambda n: hosts("all:\n hosts:\n" + lines("  n#: {ansible_host: a#}", n))),
    Input("Nodes of 2,000 metrics", 300, DIAGNOSIS, lambda n: fleet(n, 2000)),
    Input("Nodes that break a rule on all 2,000", 100, DIAGNOSIS, broken_baseline),
    Input("Metrics, each with a baseline and a pattern", 2000, DIAGNOSIS, lambda n: fleet(20, n, True)),
    Input("Metrics of one benchmark, each with a pattern", 2000, DIAGNOSIS, lambda n: fleet(20, n, True, n)),
    Input("Monitor rows of 8 GPUs", 10_000, "result report input.csv", monitor_csv),
    Input("Records of a `command`", 20_000, "run -c input", records),
)


def cost_of(gpuvet: Path, words: str, folder: Path, exit_code: int = 0, says: str = "") -> Cost:
    """GNU time stands between, since a child's peak memory starts at that of the process that forked it."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run(
        [*MEMORY_CAP, "time", "-f", "%M", "-o", "peak", gpuvet.resolve(), *words.split()],
        cwd=folder,
        env=os.environ | {"GPUVET_WORKER_PATH": str(ACTOR)},
        capture_output=True,
        text=True,
        check=False,
    )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    if done.returncode != exit_code or says not in done.stderr:
        sys.exit(f"gpuvet {words} exited with {done.returncode}:\n{done.stderr[:2000]}")
    seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return Cost(seconds, int((folder / "peak").read_text().split()[-1]) * 1024 / 1e6)


def refusals(gpuvet: Path, folder: Path) -> bool:
    table = Table("Beyond the limit", "CPU time", "Memory")
    for name, excess in EXCESSES.items():
        stage(excess, folder)
        cost = cost_of(gpuvet, excess.words, folder, excess.exit_code, excess.says)
        table.row(name, f"{cost.seconds:.2f} s", f"{cost.megabytes:.0f} MB", met=cost.seconds <= MAX_REFUSAL_SECONDS)
    return table.all_met


def growth(gpuvet: Path, folder: Path, runs: int) -> bool:
    table = Table("Input", "Size", "Cost", "At ten times the size: time", "memory")
    for one in INPUTS:
        costs = []
        for size in (one.usual, 10 * one.usual):
            for name, text in one.files(size).items():
                (folder / name).write_text(text)
            costs.append(min((cost_of(gpuvet, one.words, folder) for _ in range(runs)), key=lambda cost: cost.seconds))
        usual, large = costs
        ratios = (large.seconds / usual.seconds, large.megabytes / usual.megabytes)
        cells = (f"{one.usual:,}", f"{usual.seconds:.2f} s, {usual.megabytes:.0f} MB")
        table.row(one.name, *cells, *(f"{ratio:.1f} times" for ratio in ratios), met=max(ratios) <= MAX_GROWTH)
    return table.all_met


def main() -> int:
    options = parser(__doc__)
    options.add_argument("--runs", type=int, default=3, help="of each size, of which the fastest counts")
    arguments = options.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        refused = refusals(arguments.gpuvet, Path(folder))
        print()
        return 0 if growth(arguments.gpuvet, Path(folder), arguments.runs) and refused else 1


if __name__ == "__main__":
    sys.exit(main())
