"""The burn-in suite, with the real declarations and a stand-in for the workers."""

import json
import signal
import sys

import pytest
from acting import wait_until
from machines import Machine
from simulation import built_benchmarks

WORKER = """
import json, os, sys
from pathlib import Path
request = json.loads(sys.stdin.readline())
events = os.fdopen(int(os.environ["GPUVET_EVENT_FD"]), "w", buffering=1)
part = request["parameters"]["part"]
with open("log", "a") as log:
    print(json.dumps(request), file=log)
script = json.loads(Path("script.json").read_text()).get(str(part), [])
figure = {"event": "figure", "metric": "time", "value": 1, "unit": "s"}
for event in [{"event": "hello", "protocol": 1}, figure, *script, {"event": "end"}]:
    if event == "wait":
        sys.exit(sys.stdin.read(1) and 0)
    print(json.dumps(event), file=events)
"""


class BurnIn:
    def __init__(self, gpuvet, build_dir):
        self.gpuvet = gpuvet
        self.machine = Machine(gpuvet.folder / "machine", build_dir, 3)
        self.uuids = [gpu["uuid"] for gpu in self.machine.gpus]
        folder = gpuvet.folder / "workers"
        folder.mkdir()
        (folder / "worker").write_text(f"#!{sys.executable} -IS\n{WORKER}")
        (folder / "worker").chmod(0o755)
        built = built_benchmarks(build_dir)
        benchmarks = [built[name] for name in ("gpu-burn", "gpu-exact", "gpu-memtest")]
        catalogue = {"protocol": 1, "worker": "worker", "executable": "worker", "benchmarks": benchmarks}
        (folder / "worker.json").write_text(json.dumps(catalogue))
        gpuvet.env |= self.machine.environment(GPUVET_WORKER_PATH=folder)
        self.words = ["run", "burn-in", "-C", "superbench.var.time=7200", "--output-dir", "out", "--json"]
        self.script({})

    def script(self, events_by_part):
        (self.gpuvet.folder / "script.json").write_text(json.dumps(events_by_part))

    def answers(self, digests):
        pairs = zip(digests, self.uuids, strict=True)
        return [{"event": "answer", "name": "round 1", "digest": digest, "device": uuid} for digest, uuid in pairs]

    def cut(self, stop, *events):
        """Runs it as far as these events of its sixth job, which will go well the next time."""
        self.script({5: [*events, {"event": "note", "message": "waiting"}, "wait"]})
        process = self.gpuvet.start(*self.words)
        wait_until(lambda: any("waiting" in path.read_text() for path in self.gpuvet.folder.rglob("events.jsonl")))
        process.send_signal(stop)
        process.communicate(timeout=30)
        self.script({})

    def requests(self):
        """Those of the first GPU."""
        lines = (self.gpuvet.folder / "log").read_text().splitlines()
        return [request for request in map(json.loads, lines) if request["rank"] == 0]

    def findings(self, done):
        findings = json.loads(done.stdout)["findings"]
        return [(one["status"], one["code"], one["device"]) for one in findings if one["status"] != "pass"]


@pytest.fixture
def burn_in(gpuvet, build_dir):
    return BurnIn(gpuvet, build_dir)


def test_its_jobs_add_up_to_the_time_given_and_each_has_its_own_data(burn_in):
    done = burn_in.gpuvet(*burn_in.words)
    assert done.returncode == 0, done.stderr
    parameters = [request["parameters"] for request in burn_in.requests()]
    assert sum(one["time"] * one["time_share"] for one in parameters) == pytest.approx(7200)
    assert [one["part"] for one in parameters] == list(range(20))


def test_a_resumed_one_repeats_only_the_job_that_was_cut_and_keeps_its_faults(burn_in):
    first, second, third = burn_in.uuids
    burn_in.cut(
        signal.SIGINT,
        {"event": "mismatch", "message": "once", "device": third},
        {"event": "problem", "message": "it hung", "device": first},
        *burn_in.answers("abb"),
    )
    done = burn_in.gpuvet("run", "--resume", "out", "--json")
    assert [request["parameters"]["part"] for request in burn_in.requests()] == [*range(6), *range(5, 20)]
    assert done.returncode == 1
    assert sorted(burn_in.findings(done)) == sorted(
        [
            ("fail", "wrong-answer", third),
            ("fail", "gpus-disagree", first),
            ("fail", "gpus-disagree", second),
            ("error", "job-error", first),
        ]
    )


@pytest.mark.parametrize(
    ("stop", "restarts", "exit_code"),
    [(signal.SIGKILL, True, 3), (signal.SIGKILL, False, 0), (signal.SIGTERM, True, 0)],
)
def test_a_machine_that_went_down_under_the_load_does_not_pass_by_resuming(burn_in, stop, restarts, exit_code):
    burn_in.cut(stop)
    if restarts:
        burn_in.machine.boot_id = burn_in.machine.boot_id.replace("1", "2")
        burn_in.machine.environment()
    for _ in range(2):
        done = burn_in.gpuvet("run", "--resume", "out", "--json")
        assert done.returncode == exit_code, done.stderr
        assert ("the machine has restarted" in done.stdout) == (exit_code == 3)


def test_heat_is_a_warning_and_an_outvoted_gpu_fails(burn_in):
    hot = {"event": "figure", "metric": "flops", "value": 1, "unit": "GFLOPS", "device": burn_in.uuids[0]}
    hot["telemetry"] = {"clock_events": [0x40] * 3, "temperature_c": [91] * 3}
    passes = [
        {"event": "figure", "metric": f"gpu_{gpu}_pass", "value": 1, "device": uuid}
        for gpu, uuid in enumerate(burn_in.uuids)
    ]
    burn_in.script({2: [hot], 3: [*burn_in.answers("aba"), *passes]})
    done = burn_in.gpuvet(*burn_in.words)
    assert done.returncode == 1
    assert burn_in.findings(done) == [
        ("fail", "gpus-disagree", burn_in.uuids[1]),
        ("warn", "overheating", burn_in.uuids[0]),
    ]
    summary = json.loads((burn_in.gpuvet.folder / "out/results-summary.jsonl").read_text())
    metrics = ("return_code", "gpu_0_pass", "gpu_1_pass", "gpu_2_pass")
    assert [summary[f"gpu-burn:tensor,part=3/{name}"] for name in metrics] == [3, 1, 0, 1]
