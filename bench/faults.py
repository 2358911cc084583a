#!/usr/bin/env python3
"""Measures the searches for wrong answers on this machine's first GPU, and exits 1 if a target is missed."""

import sys
from pathlib import Path

from harness import Table, measure, parser

# As many as the widest result has bits, so that every test has a flip in every bit.
ROUNDS = 64


def total(metrics: dict[str, float], start: str, end: str) -> int:
    return round(sum(value for name, value in metrics.items() if name.startswith(start) and name.endswith(end)))


def flips(table: Table, gpuvet: Path) -> None:
    exact = measure(gpuvet, "gpu-exact", exit_code=1, plant=True, rounds=ROUNDS)
    memory = measure(gpuvet, "gpu-memtest", exit_code=1, plant=True, rounds=ROUNDS, percent=5)
    for what, metrics, start, wrong in (
        ("Flips in products, found at their element and bit", exact, "gemm_", total(exact, "gemm_", "_wrong")),
        ("Flips in one SM, found with that SM named", exact, "sm_", total(exact, "sm_", "_wrong")),
        ("Flips in memory, found at their address and bit", memory, "memory_", memory["wrong_bits"]),
    ):
        planted, found = total(metrics, start, "_planted"), total(metrics, start, "_found")
        table.row(what, f"{found} of {planted}", "all, and no other", met=found == planted == wrong > 0)


def clean_runs(table: Table, gpuvet: Path) -> None:
    exact = measure(gpuvet, "gpu-exact")
    what = f"SMs covered, in {exact['rounds']:.0f} rounds"
    table.row(what, f"{exact['sm_coverage']:.0f}%", "100%", met=exact["sm_coverage"] == 100)
    memory = measure(gpuvet, "gpu-memtest")
    what = f"Free memory tested, {memory['tested_memory']:.1f} GiB"
    table.row(what, f"{memory['coverage']:.1f}%", "95%", met=memory["coverage"] >= 95)
    what = f"Memory test against the pin rate, {memory['bw']:.0f} GB/s"
    table.row(what, f"{memory['bw_ratio']:.1f}%", "80%", met=memory["bw_ratio"] >= 80)


def burn(table: Table, gpuvet: Path, seconds: float, precision: str) -> None:
    metrics = measure(gpuvet, "gpu-burn", time=seconds, tensor_core=precision.endswith("_tc"))
    what = f"Burn in {precision} for {seconds:g} s"
    rate = f"{metrics['gpu_0_products']:.0f} products at {metrics[f'gpu_0_{precision}_flops'] / 1e3:.1f} TFLOPS"
    table.row(f"{what}, {rate}", f"{metrics['gpu_0_wrong_values']:.0f} wrong", "none", met=metrics["gpu_0_pass"] == 1)
    state = f"{metrics['gpu_0_power']:.0f} W, at most {metrics['gpu_0_max_temperature']:.0f} C"
    ratio = metrics["gpu_0_power_ratio"]
    table.row(f"{what}, {state}", f"{ratio:.1f}% of the limit", "98%", met=ratio >= 98)


def main() -> int:
    options = parser(__doc__)
    options.add_argument("--burn", type=float, default=180, help="seconds on the tensor cores")
    arguments = options.parse_args()

    table = Table("Figure", "Measured", "Target")
    flips(table, arguments.gpuvet)
    clean_runs(table, arguments.gpuvet)
    burn(table, arguments.gpuvet, arguments.burn, "fp16_tc")
    burn(table, arguments.gpuvet, min(arguments.burn, 10), "fp32")
    return 0 if table.all_met else 1


if __name__ == "__main__":
    sys.exit(main())
