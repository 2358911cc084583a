#!/usr/bin/env python3
"""Shows on a healthy H100 or H200 that `gpuvet check` passes it, and does not pass it when it is really slowed.

The card is slowed through the benchmarks' `slowdown` parameter, which gives it work that is not counted. A copy of
their catalogue on GPUVET_WORKER_PATH makes that the default, so `check` itself runs as it always does.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import Table, parser

Finding = dict[str, Any]

# The benchmarks slowed and by what share, the figures that must then fail, and a budget that reaches them.
SLOWED = [
    ({"gpu-stream": 0.1}, ["STREAM_READ", "STREAM_COPY", "STREAM_TRIAD"], "10s"),
    ({"tensor-flops": 0.1}, ["/burst_flops"], "10s"),
    ({"gemm-flops": 0.1}, ["bf16_tc_burst_flops"], "30s"),
    ({"tensor-flops": 0.2}, ["sustained_flops"], "20s"),
    ({"mem-bw": 0.5}, ["h2d_bw"], "10s"),
]


@dataclass
class Check:
    verdict: str
    exit_code: int
    seconds: float
    findings: list[Finding]

    def figure(self, name: str) -> Finding:
        return next(finding for finding in self.findings if name in finding["check"] and finding["value"])

    def cells(self) -> tuple[str, str, str]:
        return self.verdict, str(self.exit_code), f"{self.seconds:.1f} s"


def check(gpuvet: Path, folder: Path, budget: str, **environment: str) -> Check:
    command = [str(gpuvet), "check", "--json", "--budget", budget, "--output-dir", tempfile.mkdtemp(dir=folder)]
    start = time.monotonic()
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, check=False)
    seconds = time.monotonic() - start
    document = json.loads(done.stdout)
    return Check(document["verdict"], done.returncode, seconds, document["findings"])


def slowed_workers(gpuvet: Path, folder: Path, shares: dict[str, float]) -> str:
    copies = Path(tempfile.mkdtemp(dir=folder))
    for path in (gpuvet.resolve().parent.parent / "libexec/gpuvet").glob("*.json"):
        catalogue = json.loads(path.read_text())
        catalogue["executable"] = str(path.parent / catalogue["executable"])
        catalogue["benchmarks"] = [one for one in catalogue["benchmarks"] if one["name"] in shares]
        for benchmark in catalogue["benchmarks"]:
            slowdown = next(one for one in benchmark["parameters"] if one["name"] == "slowdown")
            slowdown["default"] = shares[benchmark["name"]]
        (copies / path.name).write_text(json.dumps(catalogue))
    return str(copies)


def beside_a_load(table: Table, gpuvet: Path, folder: Path) -> None:
    command = [str(gpuvet), "benchmark", "run", "tensor-flops", "--rates", "sustained", "--duration", "100"]
    with subprocess.Popen(
        [*command, "--output-dir", str(folder / "load"), "--only-show-errors", "--json"], stdout=subprocess.DEVNULL
    ) as load:
        time.sleep(2)
        result = check(gpuvet, folder, "10s")
        load.terminate()
    causes = {finding["cause"] for finding in result.findings if finding["code"] == "gpu-busy"}
    named = any("gpuvet-cuda" in cause for cause in causes)
    table.row("Beside another process", *result.cells(), " ".join(causes), met=result.verdict != "pass" and named)


def main() -> int:
    options = parser(__doc__)
    options.add_argument("--runs", type=int, default=5, help="of the healthy check")
    options.add_argument("--keep", type=Path, help="an existing folder to leave the run folders in")
    arguments = options.parse_args()
    gpuvet = arguments.gpuvet

    table = Table("Card", "Verdict", "Exit", "Time", "Detail")
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        for limit in [10] + [30] * arguments.runs:
            healthy = check(gpuvet, folder, f"{limit}s")
            others = [
                finding["message"] for finding in healthy.findings if finding["status"] not in ("pass", "unchecked")
            ]
            left_out = sum(finding["code"] == "left-out" for finding in healthy.findings)
            met = healthy.verdict == "pass" and healthy.seconds <= limit
            table.row(
                f"Healthy, --budget {limit}s",
                *healthy.cells(),
                " ".join([f"{left_out} tests left out", *others]),
                met=met,
            )

        for shares, names, budget in SLOWED:
            result = check(gpuvet, folder, budget, GPUVET_WORKER_PATH=slowed_workers(gpuvet, folder, shares))
            figures = [result.figure(name) for name in names]
            drops = [
                1 - figure["value"] / healthy.figure(name)["value"] for figure, name in zip(figures, names, strict=True)
            ]
            detail = ", ".join(
                f"{name.strip('/')} {drop:.1%} low: {figure['status']}"
                for name, drop, figure in zip(names, drops, figures, strict=True)
            )
            met = result.exit_code == 1 and all(figure["status"] == "fail" for figure in figures)
            table.row(
                ", ".join(f"{name} slowed {share:.0%}" for name, share in shares.items()),
                *result.cells(),
                detail,
                met=met,
            )

        beside_a_load(table, gpuvet, folder)
    return 0 if table.all_met else 1


if __name__ == "__main__":
    sys.exit(main())
