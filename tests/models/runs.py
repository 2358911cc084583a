"""Runs a model benchmark through gpuvet, as a user would."""

import json
import os
import subprocess
from dataclasses import dataclass

from oracle import GPUVET


@dataclass
class Done:
    status: int
    output: str
    metrics: dict
    logs: str
    events: str


def run_model(folder, model, *arguments):
    return run_benchmark(folder, f"pytorch-{model}", *arguments)


def run_benchmark(folder, name, *arguments):
    results = folder / "run"
    command = [GPUVET, "benchmark", "run", name, *map(str, arguments), "--output-dir", results]
    environment = os.environ | {"GPUVET_STATE_DIR": str(folder / "state")}
    environment["CUDA_VISIBLE_DEVICES"] = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]
    done = subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True, timeout=300, check=False
    )
    summary = results / "results-summary.jsonl"
    metrics = json.loads(summary.read_text()) if summary.is_file() else {}
    return Done(
        status=done.returncode,
        output=done.stdout + done.stderr,
        metrics={key.removeprefix(f"{name}/"): value for key, value in metrics.items()},
        logs="".join(path.read_text() for path in results.glob("**/*.log")),
        events="".join(path.read_text() for path in results.glob("**/events.jsonl")),
    )
