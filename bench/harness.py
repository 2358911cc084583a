"""What the scripts in this folder share: running gpuvet, and printing a table of targets."""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

ON_ALL_GPUS = ("gpu-stream", "gpu-copy-bw", "nvbandwidth", "gpu-burn")


def parser(description: str | None) -> argparse.ArgumentParser:
    result = argparse.ArgumentParser(description=description)
    result.add_argument("--gpuvet", type=Path, default=Path(__file__).parent.parent / "build/bin/gpuvet")
    return result


def output_of(*command: object, exit_code: int = 0) -> str:
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, check=False)
    if done.returncode != exit_code:
        sys.exit(f"{' '.join(map(str, command))} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout


def measure(gpuvet: Path, benchmark: str, exit_code: int = 0, **parameters: object) -> dict[str, float]:
    """One fresh run on the first GPU: its metrics, without the benchmark's name in front."""
    words: list[object] = ["--devices" if benchmark in ON_ALL_GPUS else "--device", 0]
    for name, value in parameters.items():
        words += [f"--{name}", *(value if isinstance(value, list) else [value])]
    with tempfile.TemporaryDirectory() as folder:
        output_of(gpuvet, "benchmark", "run", benchmark, "--output-dir", folder, *words, exit_code=exit_code)
        summary = json.loads((Path(folder) / "results-summary.jsonl").read_text())
    return {name.partition("/")[2]: value for name, value in summary.items() if "/" in name}


def best(metrics: dict[str, float], start: str, end: str) -> float:
    return max(value for name, value in metrics.items() if name.startswith(start) and name.endswith(end))


class Table:
    """Prints Markdown rows as they come, and remembers whether every target was met."""

    def __init__(self, *columns: str) -> None:
        self.all_met = True
        self._print([*columns, "Met"])
        self._print(["---"] * (len(columns) + 1))

    def row(self, *cells: str, met: bool) -> None:
        self.all_met = self.all_met and met
        self._print([*cells, "yes" if met else "NO"])

    @staticmethod
    def _print(cells: Sequence[str]) -> None:
        print("| " + " | ".join(cells) + " |", flush=True)
