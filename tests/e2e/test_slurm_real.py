"""--slurm-drain and the documented hooks, against a real Slurm."""

import os
import shlex
import subprocess
import tempfile
from pathlib import Path

import pytest
from acting import wait_until
from machines import Machine
from scheduling import documented_script
from simulation import Simulation
from slurm_cluster import Cluster, as_localhost


@pytest.fixture
def cluster():
    if os.geteuid() != 0 or subprocess.run(as_localhost("true"), capture_output=True, check=False).returncode != 0:
        pytest.skip("slurmd and its host name need root")
    # The path of a socket must be short.
    with tempfile.TemporaryDirectory() as folder:
        cluster = Cluster(Path(folder))
        yield cluster
        cluster.stop()


def test_slurm_takes_the_reason_and_gives_it_back(gpuvet, build_dir, cluster):
    cluster.start()
    simulation = Simulation(gpuvet, build_dir, gpus=1)
    simulation.model(serial='a "b" [c@d] State=IDLE')

    def check():
        # With no name given, the node is found by its NodeHostname.
        env = simulation.environment(PATH=cluster.path, GPUVET_STATE_DIR=gpuvet.folder)
        command = as_localhost(gpuvet.program, "check", "--budget", "5m", "--slurm-drain")
        env.pop("SLURMD_NODENAME", None)
        return subprocess.run(command, env=env, cwd=gpuvet.folder, timeout=60, check=False).returncode

    def fail():
        simulation.scale("host_to_gpu", 0.3, gpu=0)
        assert check() == 1
        simulation.changes.clear()

    fail()
    state, reason = cluster.node()
    assert state == "IDLE+DRAIN" and reason.startswith("gpuvet: GPU 0")
    assert check() == 0
    assert "DRAIN" not in cluster.node()[0] and not cluster.node()[1]

    cluster.update("State=DOWN", f"Reason={reason}")
    assert check() == 0
    assert cluster.node()[0].startswith("DOWN") and cluster.node()[1] == reason
    cluster.update("State=RESUME")

    cluster.update("State=DRAIN", 'Reason=ask "Facilities" first')
    fail()
    assert check() == 0
    state, reason = cluster.node()
    assert "DRAIN" in state and reason == 'ask "Facilities" first'


def as_hook(name, machine, gpuvet, cluster):
    """slurmd gives its hooks none of our environment, so a wrapper in gpuvet's place brings the staged machine."""
    staged = machine.environment(GPUVET_STATE_DIR=gpuvet.folder, PATH=cluster.path)
    settings = [f"{key}={value}" for key, value in staged.items() if key.startswith(("GPUVET_", "LD_", "PATH"))]
    wrapper = gpuvet.folder / "gpuvet"
    wrapper.write_text(f'#!/bin/sh\nexec /usr/bin/env {shlex.join([*settings, str(gpuvet.program)])} "$@"\n')
    wrapper.chmod(0o755)
    return documented_script(name, wrapper, gpuvet.folder)


def test_the_health_check_program_drains_and_resumes(gpuvet, build_dir, cluster):
    machine = Machine(gpuvet.folder / "machine", build_dir)
    cluster.start(
        HealthCheckProgram=as_hook("/etc/slurm/gpuvet-health", machine, gpuvet, cluster), HealthCheckInterval=1
    )
    machine.gpus[3]["remap_failed"] = True
    machine.save()
    wait_until(lambda: cluster.node()[1].startswith("gpuvet: GPU 3"), 60)
    machine.gpus[3]["remap_failed"] = False
    machine.save()
    wait_until(lambda: "DRAIN" not in cluster.node()[0], 60)


def test_the_prolog_lets_a_job_run_and_keeps_the_next_off_a_broken_node(gpuvet, build_dir, cluster):
    machine = Machine(gpuvet.folder / "machine", build_dir)
    cluster.start(Prolog=as_hook("/etc/slurm/gpuvet-prolog", machine, gpuvet, cluster))
    cluster.run("sbatch", "--wrap", "touch first")
    wait_until((cluster.folder / "first").exists, 60)
    machine.gpus[3]["remap_failed"] = True
    machine.save()
    cluster.run("sbatch", "--wrap", "touch second")
    wait_until(lambda: "DRAIN" in cluster.node()[0], 60)
    assert "Prolog error" in cluster.node()[1] and not (cluster.folder / "second").exists()
