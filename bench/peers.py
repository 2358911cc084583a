#!/usr/bin/env python3
"""Measures gpuvet beside its peers on this machine's first GPU, and exits 1 if a target is missed."""

import json
import statistics
import sys
from collections import defaultdict
from pathlib import Path

from harness import Table, best, measure, output_of, parser

GIB = 2**30


def compare(table: Table, what: str, ours: float, peer: float, target: float) -> None:
    table.row(what, f"{ours:.5g}", f"{peer:.5g}", f"{ours / peer:.3f}", f"{target}", met=ours / peer >= target)


def stream(table: Table, gpuvet: Path, peer: Path) -> None:
    lines = [
        line.split() for line in output_of(peer, "--size", GIB, "--num_warm_up", 20, "--num_loops", 100).split("\n")
    ]
    theirs = {words[0]: float(words[1]) for words in lines if words and "_gpu_0_" in words[0]}
    ours = measure(gpuvet, "gpu-stream", size=GIB, kernels=["COPY", "TRIAD", "READ"])
    for kernel in ("COPY", "TRIAD"):
        start = f"STREAM_{kernel}"
        compare(table, f"STREAM {kernel.lower()}, GB/s", best(ours, start, "_bw"), best(theirs, start, ""), 0.995)
    read = best(ours, "STREAM_READ", "_bw")
    compare(table, "Read against the pin rate, GB/s", read, read / best(ours, "STREAM_READ", "_ratio") * 100, 0.95)


def host_link(table: Table, gpuvet: Path, peer: Path, runs: int) -> None:
    """Other tenants slow a link by up to a fifth for seconds, so runs alternate, and the best of each counts."""
    tests = [f"{way}_memcpy_{engine}" for engine in ("ce", "sm") for way in ("host_to_device", "device_to_host")]
    copies = [f"{way}_by_{engine}" for engine in ("dma", "sm") for way in ("cpu_to_gpu0", "gpu0_to_cpu")]
    theirs: dict[str, list[float]] = defaultdict(list)
    ours: dict[tuple[str, str], list[float]] = defaultdict(list)
    for _ in range(runs):
        metrics = measure(gpuvet, "nvbandwidth", test_cases=tests, buffer_size=512, num_warmup=1, num_loops=3)
        for test in tests:
            ours[f"`nvbandwidth` {test}", test].append(best(metrics, f"{test}_cpu", "_bw"))
        for case in json.loads(output_of(peer, "--json", "--testcase", *tests))["nvbandwidth"]["testcases"]:
            theirs[case["name"]].append(float(case["bandwidth_matrix"][0][0]))
        # As many copies as the peer times, and of its size.
        metrics = measure(gpuvet, "gpu-copy-bw", mem_type=["htod", "dtoh"], size=GIB // 2, num_warm_up=4, num_loops=48)
        for copy, test in zip(copies, tests, strict=True):
            ours[f"`gpu-copy-bw` {copy}", test].append(best(metrics, copy, "_bw"))
        metrics = measure(gpuvet, "mem-bw", mem_type=["htod", "dtoh"], max_time=0.3)
        for metric, test in zip(("h2d_bw", "d2h_bw"), tests, strict=False):
            ours[f"`mem-bw` {metric}", test].append(metrics[metric])
    for (what, test), rates in ours.items():
        print(
            what, *(f"{ours:.1f}/{peer:.1f}" for ours, peer in zip(rates, theirs[test], strict=True)), file=sys.stderr
        )
        compare(table, f"{what}, GB/s", max(rates), max(theirs[test]), 0.99)


def gemm_burst(table: Table, gpuvet: Path) -> None:
    from torch_gemm import burst_teraflops

    for precision in ("fp64_tc", "fp32", "tf32_tc", "bf16_tc", "fp16_tc", "fp8_tc", "int8_tc"):
        ours = measure(gpuvet, "gemm-flops", precision=precision, rates="burst", max_time=1)
        compare(table, f"{precision} burst, TFLOPS", best(ours, precision, "ops") / 1e3, burst_teraflops(precision), 1)


def cublaslt(table: Table, gpuvet: Path, peer: Path, runs: int = 3) -> None:
    side = 8192
    # SuperBench's program cannot do int8 with CUDA 13.
    for kind in ("fp64", "fp32", "bf16", "fp16", "fp8e4m3"):
        steps = 5 if kind == "fp64" else 50
        ours, theirs = [], []
        for _ in range(runs):
            line = output_of(peer, "-m", side, "-n", side, "-k", side, "-b", 0, "-w", 20, "-i", steps, "-t", kind)
            theirs.append(float(line.split()[-1]))
            metrics = measure(
                gpuvet,
                "cublaslt-gemm",
                shapes=f"{side},{side},{side}",
                in_types=kind,
                num_steps=steps,
                enable_autotune=True,
                num_warmup_autotune=1,
                num_steps_autotune=steps // 5,
            )
            ours.append(best(metrics, kind, "_flops"))
        compare(table, f"`cublaslt-gemm` {kind}, TFLOPS", statistics.median(ours), statistics.median(theirs), 1)


def main() -> int:
    options = parser(__doc__)
    options.add_argument("--gpu-stream", type=Path, help="SuperBench's gpu_stream program")
    options.add_argument("--nvbandwidth", type=Path, help="NVIDIA's nvbandwidth program")
    options.add_argument("--cublaslt-gemm", type=Path, help="SuperBench's cublaslt_gemm program")
    options.add_argument("--runs", type=int, default=5, help="of the host-link comparison")
    options.add_argument("--torch", action="store_true", help="compare with the PyTorch of this Python")
    arguments = options.parse_args()
    if not (arguments.gpu_stream or arguments.nvbandwidth or arguments.cublaslt_gemm or arguments.torch):
        options.error("name at least one peer")

    table = Table("Figure", "gpuvet", "Peer", "Ratio", "Target")
    if arguments.gpu_stream:
        stream(table, arguments.gpuvet, arguments.gpu_stream)
    if arguments.nvbandwidth:
        host_link(table, arguments.gpuvet, arguments.nvbandwidth, arguments.runs)
    if arguments.cublaslt_gemm:
        cublaslt(table, arguments.gpuvet, arguments.cublaslt_gemm)
    if arguments.torch:
        gemm_burst(table, arguments.gpuvet)
    return 0 if table.all_met else 1


if __name__ == "__main__":
    sys.exit(main())
