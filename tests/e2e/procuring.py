"""The built-in suite `procurement`, with the scripted worker under the names and parameters of its benchmarks."""

import json

from acting import ACTOR
from machines import Machine

SCRIPT = {"name": "script", "list": True, "default": ["hello", "ready", "filed", "end"]}


class Procurement:
    """On a staged machine with two GPUs."""

    def __init__(self, gpuvet, build_dir):
        self.gpuvet = gpuvet
        catalogue = json.loads((build_dir / "libexec/gpuvet/torch.json").read_text())
        benchmarks = [
            one | {"parameters": [*one["parameters"], SCRIPT]}
            for one in catalogue["benchmarks"]
            if one["name"].startswith("milabench-")
        ]
        acted = {"worker": "acted", "executable": str(ACTOR / "actor.py"), "libraries": [], "benchmarks": benchmarks}
        workers = gpuvet.folder / "workers"
        workers.mkdir()
        (workers / "acted.json").write_text(json.dumps(catalogue | acted))
        self.environment = Machine(gpuvet.folder / "machine", build_dir, gpus=2).environment()
        gpuvet.env |= self.environment | {"GPUVET_WORKER_PATH": workers}

    def report(self, name, *rates_by_rank, folder=None, step_ms=1000):
        """What the ranks of that benchmark will report. One with no rates is silent."""
        for rank, rates in enumerate(rates_by_rank):
            figures = [
                {"metric": "rate", "value": sum(rates) / max(len(rates), 1), "unit": "items/s", "samples": rates},
                {"metric": "step_time", "value": step_ms, "unit": "ms", "better": "lower"},
                {"metric": "peak_memory", "value": 9000 + rank, "unit": "MiB", "better": "neither"},
            ]
            path = (folder or self.gpuvet.folder) / f"milabench-{name}-{rank}.json"
            path.write_text(json.dumps(figures if rates else []))

    def run(self, *arguments, **options):
        return self.gpuvet("run", "procurement", "--output-dir", "out", *arguments, **options)

    def plan(self, *arguments, **options):
        """The document, with `jobs` for the first job of each key and `said` for standard error."""
        done = self.run("--dry-run", "--json", *arguments, **options)
        assert done.returncode == 0, done.stderr
        document = json.loads(done.stdout)
        jobs = {stage["jobs"][0]["key"]: stage["jobs"][0] for stage in document["rounds"][0]}
        return document | {"jobs": jobs, "said": done.stderr}

    def batches(self, *arguments, **options):
        return {key: job["parameters"]["batch_size"] for key, job in self.plan(*arguments, **options)["jobs"].items()}
