#!/usr/bin/env python3
"""Measures how much figures vary between fresh runs on the first GPU, and exits 1 if a target is missed."""

import statistics
import sys

from harness import Table, best, measure, parser


def main() -> int:
    options = parser(__doc__)
    options.add_argument("--runs", type=int, default=5)
    options.add_argument("--precision", default="bf16_tc")
    arguments = options.parse_args()

    figures: dict[tuple[str, float], list[float]] = {}
    for _ in range(arguments.runs):
        memory = measure(arguments.gpuvet, "gpu-stream", kernels=["COPY", "TRIAD", "READ"], block_sizes=512)
        for kernel in ("COPY", "TRIAD", "READ"):
            rates = figures.setdefault((f"STREAM {kernel.lower()}, GB/s", 0.3), [])
            rates.append(best(memory, f"STREAM_{kernel}", "_bw"))
        gemm = measure(arguments.gpuvet, "gemm-flops", precision=arguments.precision)
        for metric, value in gemm.items():
            if metric.endswith("ops"):
                rate = "burst" if "_burst_" in metric else "sustained"
                figures.setdefault((f"{arguments.precision} {rate}, TFLOPS", 1), []).append(value / 1e3)

    table = Table("Figure", "Lowest", "Highest", "Range", "Standard deviation", "Target")
    for (what, target), values in figures.items():
        percent = 100 / statistics.mean(values)
        spread, deviation = (max(values) - min(values)) * percent, statistics.stdev(values) * percent
        cells = f"{min(values):.5g}", f"{max(values):.5g}", f"{spread:.2f}%", f"{deviation:.2f}%", f"{target}%"
        table.row(what, *cells, met=spread <= target)
    return 0 if table.all_met else 1


if __name__ == "__main__":
    sys.exit(main())
