"""Which GPU each job gets, on staged machines."""

import contextlib
import signal
from pathlib import Path

import pytest
from acting import WITH_ACTOR, entry, events, run_suite, summary, told, wait_until
from machines import HANG, Machine


@pytest.fixture
def machine(tmp_path, build_dir):
    return Machine(tmp_path / "machine", build_dir)


def run_on(gpuvet, machine, *arguments, **variables):
    env = machine.environment(**variables) | WITH_ACTOR
    return gpuvet("benchmark", "run", *arguments, "--output-dir", "out", env=env)


def test_proc_num_auto_gives_each_job_one_gpu_by_uuid(gpuvet, machine):
    suite = {"act-on-gpu": entry("hello tell ready figure end", ranks="auto")}
    done = run_suite(gpuvet, suite, env=machine.environment() | WITH_ACTOR)
    assert done.returncode == 0, done.stderr
    given = [told(gpuvet, "act-on-gpu", rank)["env"]["CUDA_VISIBLE_DEVICES"] for rank in range(8)]
    assert given == [gpu["uuid"] for gpu in machine.gpus]
    assert summary(gpuvet)["act-on-gpu/speed:7"] == 7


def test_only_the_visible_gpus_get_jobs(gpuvet, machine):
    done = run_on(gpuvet, machine, "act-on-gpu", CUDA_VISIBLE_DEVICES="5,2")
    given = [told(gpuvet, "act-on-gpu", rank)["env"]["CUDA_VISIBLE_DEVICES"] for rank in range(2)]
    assert given == [machine.gpus[5]["uuid"], machine.gpus[2]["uuid"]]
    assert "act-on-gpu on GPU 5" in done.stdout
    assert len(summary(gpuvet)) == 4


@pytest.mark.parametrize("benchmark", ["act-on-gpu", "gemm-flops", "mem-bw"])
def test_a_gpu_benchmark_with_no_gpu_is_exit_3(gpuvet, machine, benchmark):
    machine.gpus = []
    machine.remove_driver()
    done = run_on(gpuvet, machine, benchmark)
    assert done.returncode == 3, done.stderr
    assert summary(gpuvet) == {f"{benchmark}/return_code": 35}
    assert "no NVIDIA driver" in done.stdout


def test_gpus_that_are_not_ours_are_given_as_the_reason(gpuvet, machine):
    for index in range(8):
        machine.bind(index, "vfio-pci")
    assert run_on(gpuvet, machine, "act-on-gpu").returncode == 3
    assert "vfio-pci" in events(gpuvet, "act-on-gpu")[-1]["message"]


def test_a_signal_ends_a_survey_that_hangs_in_the_driver(gpuvet, machine):
    def surveys():
        found = []
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                folder, program = (process / "cwd").readlink(), (process / "exe").readlink()
                if (folder, program.name) == (gpuvet.folder, "gpuvet-survey"):
                    found.append(process.name)
        return found

    machine.gpus[5]["faults"]["nvmlDeviceGetSerial"] = HANG
    process = gpuvet.start("benchmark", "run", "act-on-gpu", env=machine.environment() | WITH_ACTOR)
    wait_until(surveys)
    process.send_signal(signal.SIGINT)
    assert process.wait(10) == 128 + signal.SIGINT
    wait_until(lambda: not surveys())
    assert not (gpuvet.folder / "outputs").exists()
