"""--slurm, against a real Slurm of several nodes."""

import os
import shutil
import signal

import pytest
from acting import entry, wait_until, write_suite
from fleeting import FleetFolder
from machines import Machine
from reaching import Reached, running, suite_of

GRANT = "echo $(hostname) $SLURM_CPUS_ON_NODE $CUDA_VISIBLE_DEVICES"


@pytest.fixture
def cluster(start_cluster):
    return start_cluster(3, slurm=True, gpus=2, shared_home=True)


def await_empty_queue(cluster):
    wait_until(lambda: cluster.sh("hub", "squeue -h") == "")
    cluster.await_quiet()


def test_outside_an_allocation_it_asks_for_one_and_gives_it_back(gpuvet, cluster):
    run = Reached(gpuvet, "--slurm", "--slurm-options=-N2 --gpus=3 --exclude=h001 --comment='a b'", line=GRANT)
    assert sorted(os.listdir(run.folder / "nodes")) == ["h002", "h003"]
    grants = [run.printed(name).split() for name in ("h002", "h003")]
    assert [grant[0] for grant in grants] == ["h002", "h003"]
    assert sorted(len(grant[2].split(",")) for grant in grants) == [1, 2]
    await_empty_queue(cluster)
    assert "COMPLETED" in cluster.sh("hub", "scontrol show job 1")


def test_in_a_batch_job_each_agent_has_all_that_its_node_was_granted(gpuvet, cluster, build_dir):
    arguments = " ".join(suite_of(gpuvet, GRANT))
    (gpuvet.folder / "job").write_text(
        "#!/bin/sh\n#SBATCH -N2 --ntasks-per-node=2 --gpus-per-task=1\n"
        f"export SLURM_LABELIO=1 SLURM_CPU_BIND=map_cpu:0\nexec {build_dir}/bin/gpuvet {arguments} --slurm\n"
    )
    cluster.sh("hub", 'cd "$1"; sbatch -o log job', gpuvet.folder)
    wait_until(lambda: cluster.sh("hub", "squeue -h") == "", 60)
    for name in ("h001", "h002"):
        output = gpuvet.folder / f"out/nodes/{name}/benchmarks/command/rank0/output.log"
        assert output.exists(), (gpuvet.folder / "log").read_text()
        assert output.read_text().strip() == f"{name} 2 0,1"


@pytest.mark.skipif(not shutil.which("mpirun"), reason="there is no mpirun: install openmpi-bin")
def test_mpi_joins_the_steps_of_nodes_that_have_unlike_numbers_of_ranks(gpuvet, cluster, build_dir):
    cluster.set_environment("h002", Machine(gpuvet.folder / "h002", build_dir, gpus=2).environment())
    suite = write_suite(gpuvet, {"act": entry("hello place figure end", ranks="auto", mode={"name": "mpi"})})
    done = gpuvet("run", *suite, "--slurm", "--slurm-options=-N2 --nodelist=h[001-002] --gpus-per-node=2")
    assert done.returncode == 0, done.stdout + done.stderr
    out = FleetFolder(gpuvet.folder / "out")
    ranks = [[out.told(name, job)["OMPI_COMM_WORLD_RANK"] for job in out.jobs(name)] for name in ("h001", "h002")]
    assert ranks == [["0"], ["1", "2"]]
    await_empty_queue(cluster)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.parametrize("waits", [True, False], ids=["queued", "running"])
def test_a_signal_gives_the_nodes_back(gpuvet, cluster, number, waits):
    process = gpuvet.start(*suite_of(gpuvet, "sleep 77"), "--slurm", "--slurm-options=-N2" + " --hold" * waits)
    if waits:
        assert any("Pending job allocation" in line for line in process.stderr)
    else:
        wait_until(lambda: running(cluster, "h002", "sleep 77"))
    os.killpg(process.pid, number)
    assert process.wait(timeout=30) in (128 + number, -signal.SIGKILL)
    await_empty_queue(cluster)


def test_slurms_refusal_is_passed_on(gpuvet, cluster):
    for options, words in (("-p absent", "nvalid partition"), ("--no-shell", "leave it out")):
        done = gpuvet("deploy", "--slurm", f"--slurm-options={options}")
        assert done.returncode == 2 and words in done.stderr
    run = Reached(gpuvet, "--slurm", env={"SLURM_JOB_ID": "4711", "SLURM_JOB_NODELIST": "h[001-002]"})
    assert "Invalid job id" in run.cause("h002", "host-unreachable")


def test_outside_an_allocation_and_with_no_options_it_warns_how_little_it_gets(gpuvet):
    def warns(*arguments, **variables):
        env = {"PATH": gpuvet.folder, "SLURM_JOB_ID": None} | variables
        return "usually one CPU of one node" in gpuvet("deploy", "--slurm", *arguments, env=env).stderr

    assert [warns(), warns("--slurm-options=-N2"), warns(SLURM_JOB_ID="1")] == [True, False, False]
