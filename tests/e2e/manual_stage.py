"""The machine, the fleet and the files that the manual's commands expect, and a shell that types them."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from conftest import Gpuvet
from fleeting import Fleet
from machines import Machine
from manual import example
from mig import Mig
from simulation import Simulation
from sweeping import BRIEF, Sweeper
from weighing import Scales

RATES = """import json, os
with os.fdopen(int(os.environ.get("DATA_FD", 1)), "w") as records:
    for rate in (10, 11, 12):
        print(json.dumps({"task": "train", "rate": rate, "units": "items/s"}), file=records)
"""
MILABENCH_RUN = [
    {"event": "config", "data": {"name": "net", "tag": ["net", "D0"], "weight": 1, "device": 0}},
    {"event": "start", "data": {"time": 100}},
    *({"event": "data", "data": {"task": "train", "rate": rate}} for rate in (10, 11, 12)),
    {"event": "end", "data": {"time": 160, "return_code": 0}},
]
INVENTORY = "[gpu]\nn[1:2]\n"


def suite_of(benchmark, **entry):
    return json.dumps({"superbench": {"benchmarks": {benchmark: {"enable": True, **entry}}}})


def lines_of(documents):
    return "".join(json.dumps(document) + "\n" for document in documents)


def typed_files():
    """By the names that the pages use. Where a page shows the file, it is that one."""
    figures = {"mem-bw/return_code:0": 0, "mem-bw/h2d_bw:0": 55, "mem-bw/d2h_bw:0": 55}
    figures["gemm-flops/bf16_tc_flops:0"] = 7e5
    results = lines_of({"node": f"n{number}", **figures} for number in range(1, 7))
    return {
        "suite.yaml": example("suites.md", "gpu-stream:sizes"),
        "superbench.yaml": suite_of("model-benchmarks", frameworks=["pytorch"], models=["resnet50"]),
        "jobs.yaml": example("sweep.md", "job_configs"),
        "diagnosis.yaml": example("rules.md", "failure_check"),
        "summary.yaml": example("rules.md", "statistics"),
        "workers/sorting.json": example("extending.md", '"sorting.py"'),
        "workers/sorting.py": example("extending.md", "#!/usr/bin/env python3"),
        "weighted.yaml": suite_of(
            "command", weight=1, parameters={"command": f"{shlex.quote(sys.executable)} train.py"}
        ),
        "yesterday.csv": example("monitor.md", "Timestamp,"),
        "train.py": RATES,
        "job.sh": "#!/bin/sh\n",
        "bad-nodes.txt": "h002\n",
        "topology.conf": "SwitchName=leaf Nodes=n[1-2]\n",
        "cuda-benchmarks.json": json.dumps({"devices": [{"name": "NVIDIA H100 80GB HBM3", "score": 300000}]}),
        "milabench/runs/my-run.2025-04-15_11:49:00.061097/net.D0.data": lines_of(MILABENCH_RUN),
        ".ssh/cluster": "",
        **dict.fromkeys(("my.yaml", "config.yaml"), suite_of("mem-bw")),
        **dict.fromkeys(("inventory.ini", "hosts.ini"), INVENTORY),
        **dict.fromkeys(("results-summary.jsonl", "baseline.jsonl"), results),
        **{f"{name}/results-summary.jsonl": results for name in ("before", "after", "out", "collected")},
    }


class Stage:
    """A machine of 8 GPUs and 2 adapters, from which the nodes n1 and n2 are reached. No call leaves this machine."""

    def __init__(self, folder, build_dir):
        self.folder, self.build_dir = folder, build_dir
        self.fleet = Fleet(self._runner("fleet"), 2)
        for name in self.fleet.names:
            self.fleet.set_environment(name, self.node(name))
        here = Simulation(self._runner("here"), build_dir, gpus=8)
        here.machine.add_ports(2)
        host = Simulation(self._runner("host"), build_dir, gpus=1)
        host.whole = True
        sliced = Machine(folder / "sliced", build_dir, gpus=1)
        Mig(sliced, 0, "H100")
        sweeper = Sweeper(self._runner("sweeper"), build_dir)
        # By a pattern of the commands that they serve. The last has the real workers.
        self.machines = {
            r"partition (list|create|destroy)|--mig-device-id": sliced.environment(),
            r"partition sweep": sweeper.env(),
            r"node weights": Scales(self._runner("scales"), build_dir).environment(),
            r"run host": host.environment(),
            r"gpuvet check|config\.yaml": here.environment(),
            r"": here.machine.environment(),
        }
        self.files = self._make_files(sweeper)

    def _runner(self, name):
        (self.folder / name).mkdir()
        return Gpuvet(self.build_dir / "bin/gpuvet", self.folder / name)

    def node(self, name):
        """The environment of one, without the tests of pairs, which take seconds and are noisy over loopback."""
        node = Simulation(self._runner(name), self.build_dir, gpus=1)
        env = node.environment(GPUVET_STATE_DIR=node.folder / "state")
        absent = {"protocol": 1, "worker": "pairs", "executable": "pairs", "benchmarks": [node.built["tcp-bw"]]}
        (node.folder / "pairs.json").write_text(json.dumps(absent))
        return env

    def _make_files(self, sweeper):
        gpuvet = self._runner("files")
        for name, text in typed_files().items():
            (gpuvet.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (gpuvet.folder / name).write_text(text)
        for name in ("2026-03-01_09-30-00", "2026-01-10_09-00-00"):
            done = gpuvet("run", "weighted.yaml", "--output-dir", f"outputs/{name}")
            assert done.returncode == 0, done.stdout + done.stderr
        sweeper.document(f"{BRIEF} --slo p99=20ms")
        (sweeper.folder / "out").rename(gpuvet.folder / "outputs/2026-03-01_21-06-44")
        return gpuvet.folder

    def desk(self, folder):
        """A folder to work in, with a copy of the files."""
        return shutil.copytree(self.files, folder, dirs_exist_ok=True)

    def machine_for(self, command):
        """The environment of the staged machine that suits it."""
        for marks in self.folder.glob("*/simulated/*.attempts"):
            marks.unlink()
        return next(env for pattern, env in self.machines.items() if re.search(pattern, command))

    def type(self, text, desk, env, *, more="", shell="bash"):
        """Gives the ended shell. gpuvet gets the words of `more` after its own."""
        folders = (self.fleet.folder / "bin", self.build_dir / "bin", Path(sys.executable).parent)
        own = {"PATH": ":".join([*map(str, folders), env.get("PATH", os.defpath)]), "HOME": desk}
        own |= {"GPUVET_STATE_DIR": desk / "state", "MILABENCH_BASE": desk / "milabench"}
        return subprocess.run(
            [shell, "-c", f'sudo() {{ "$@"; }}; gpuvet() {{ command gpuvet "$@" {more}; }}\n{text}'],
            cwd=desk,
            env={name: str(value) for name, value in (env | own).items() if not name.startswith("SLURM_")},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=120,
            check=False,
        )
