"""Suites for the scripted worker in actor/, and readers of the run folders that they leave."""

import json
import time
from pathlib import Path

ACTOR = Path(__file__).parent / "actor"
WITH_ACTOR = {"GPUVET_WORKER_PATH": ACTOR}
GOOD = "hello ready figure end"


def entry(script=GOOD, *, ranks=1, mode=None, parameters=None, **keys):
    modes = [{"name": "local", "proc_num": ranks, **(mode or {})}]
    return {"enable": True, "modes": modes, "parameters": {"script": script, **(parameters or {})}, **keys}


def write_suite(gpuvet, benchmarks):
    """Gives the arguments that run it into the folder `out`."""
    gpuvet.env |= WITH_ACTOR
    (gpuvet.folder / "suite.yaml").write_text(json.dumps({"superbench": {"benchmarks": benchmarks}}, indent=2))
    return ["-c", "suite.yaml", "--output-dir", "out"]


def run_suite(gpuvet, benchmarks, *arguments, env=None):
    return gpuvet("run", *write_suite(gpuvet, benchmarks), *arguments, env=env)


def read_json(gpuvet, name):
    return json.loads((gpuvet.folder / "out" / name).read_text())


def summary(gpuvet):
    metrics = read_json(gpuvet, "results-summary.jsonl")
    del metrics["node"]
    return metrics


def job_folder(gpuvet, key="act", rank=0):
    (folder,) = gpuvet.folder.glob(f"out/nodes/*/benchmarks/{key}/rank{rank}")
    return folder


def events(gpuvet, key="act", rank=0):
    return [json.loads(line) for line in (job_folder(gpuvet, key, rank) / "events.jsonl").read_text().splitlines()]


def told(gpuvet, key="act", rank=0):
    """The request and environment that the step `tell` reported."""
    return next(json.loads(event["message"]) for event in events(gpuvet, key, rank) if event["event"] == "note")


def traced(gpuvet):
    return (gpuvet.folder / "trace").read_text().split()


def remembered(gpuvet):
    """The processes that the steps `hang` and `daemon` left."""
    return [path.stem for path in gpuvet.folder.glob("*.pid")]


def is_alive(pid):
    try:
        return Path("/proc", pid, "stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def survivors(gpuvet):
    return [pid for pid in remembered(gpuvet) if is_alive(pid)]


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
