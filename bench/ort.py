#!/usr/bin/env python3
"""ResNet-50 on the CPU in ort-inference, beside ONNX Runtime's Python loop on the same file and release.

Run it with a Python that has onnxruntime, onnx, torch and torchvision. The two take turns, and each turn is a fresh
session. Both spend nearly all their time in the same kernels, so the target is met if the 95% interval of the speed
ratio reaches 1 and lies above 0.97. On a noisy machine that takes more turns.
"""

import json
import math
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

import harness

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy
import onnxruntime

WARMUP_STEPS = 5
LEAST_RATIO = 0.97


def our_ms(gpuvet: Path, folder: Path, batch: int, steps: int, threads: int) -> float:
    words: list[object] = ["--pytorch_models", "resnet50", "--precision", "float32", "--batch_size", batch, "--no_gpu"]
    words += ["--num_warmup", WARMUP_STEPS, "--num_steps", steps, "--num_threads", threads]
    harness.output_of(gpuvet, "benchmark", "run", "ort-inference", "--output-dir", folder, *words)
    (inventory,) = folder.glob("nodes/*/inventory.json")
    if (release := json.loads(inventory.read_text())["libraries"]["libonnxruntime.so.1"]) != onnxruntime.__version__:
        sys.exit(f"gpuvet took ONNX Runtime {release}, and this Python has {onnxruntime.__version__}")
    summary = json.loads((folder / "results-summary.jsonl").read_text())
    return float(summary["ort-inference/cpu_fp32_resnet50_time"])


def python_ms(model: Path, batch: int, steps: int, threads: int) -> float:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    images = numpy.random.default_rng(0).standard_normal((batch, 3, 224, 224), dtype=numpy.float32)
    times = []
    for _ in range(WARMUP_STEPS + steps):
        start = time.perf_counter()
        session.run(None, {"input": images})
        times.append(time.perf_counter() - start)
    return 1000 * statistics.mean(times[WARMUP_STEPS:])


def main() -> int:
    parser = harness.parser(__doc__)
    parser.add_argument("--batch-size", type=int, default=1)
    parser.add_argument("--steps", type=int, default=20, help="in each turn")
    parser.add_argument("--turns", type=int, default=20, choices=range(10, 1001), metavar="10..1000")
    parser.add_argument("--threads", type=int, default=min(4, len(os.sched_getaffinity(0))))
    arguments = parser.parse_args()
    work = (arguments.batch_size, arguments.steps, arguments.threads)

    ours, theirs = [], []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ |= {"GPUVET_STATE_DIR": name, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
        for turn in range(arguments.turns):
            # Whoever went second goes first, so that a drift favours neither.
            for is_ours in (True, False) if turn % 2 == 0 else (False, True):
                if is_ours:
                    ours.append(our_ms(arguments.gpuvet, folder / f"run{turn}", *work))
                else:
                    theirs.append(python_ms(next(folder.glob("onnx/*/model.onnx")), *work))

    logs = [math.log(their / our) for our, their in zip(ours, theirs, strict=True)]
    # Student's t for ten turns.
    margin = 2.26 * statistics.stdev(logs) / math.sqrt(len(logs))
    low, ratio, high = (math.exp(statistics.mean(logs) + offset) for offset in (-margin, 0, margin))
    table = harness.Table("Case", "gpuvet, ms", "Python, ms", "Speed ratio", "95% interval", "Target")
    case = f"resnet50, batch {work[0]}, {work[2]} threads, ONNX Runtime {onnxruntime.__version__}"
    means = (f"{statistics.geometric_mean(times):.2f}" for times in (ours, theirs))
    table.row(case, *means, f"{ratio:.3f}", f"{low:.3f} to {high:.3f}", "1", met=high >= 1 and low > LEAST_RATIO)
    return 0 if table.all_met else 1


if __name__ == "__main__":
    sys.exit(main())
