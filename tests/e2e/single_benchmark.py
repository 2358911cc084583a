"""Runs one benchmark as a user would, and reads what it left in the run folder."""

import json
from dataclasses import dataclass


@dataclass
class Outcome:
    exit_code: int
    output: str
    metrics: dict
    events: list

    def figure(self, metric):
        (found,) = (event for event in self.events if event["event"] == "figure" and event["metric"] == metric)
        return found

    def messages(self, kind):
        return "\n".join(event["message"] for event in self.events if event["event"] == kind)


def read_outcome(folder, name, exit_code, output):
    summary = folder / "results-summary.jsonl"
    assert summary.is_file(), output
    metrics = {key.removeprefix(f"{name}/"): value for key, value in json.loads(summary.read_text()).items()}
    del metrics["node"]
    (events,) = folder.glob(f"nodes/*/benchmarks/{name}/rank0/events.jsonl")
    return Outcome(exit_code, output, metrics, [json.loads(line) for line in events.read_text().splitlines()])


def run_benchmark(gpuvet, name, *arguments, env=None):
    folder = gpuvet.folder / "run"
    done = gpuvet("benchmark", "run", name, *arguments, "--output-dir", folder, env=env)
    return read_outcome(folder, name, done.returncode, done.stdout + done.stderr)
