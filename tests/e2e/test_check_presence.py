"""What `gpuvet check` makes of GPUs that are missing or not its own."""

import pytest
from simulation import FAIL, INCOMPLETE, PASS, WARN, Simulation, copy_of_build


@pytest.fixture
def pair(gpuvet, build_dir):
    return Simulation(gpuvet, build_dir)


@pytest.fixture
def no_gpu(gpuvet, build_dir):
    simulation = Simulation(gpuvet, build_dir, gpus=0)
    simulation.whole = True
    return simulation


@pytest.mark.parametrize("how", ["cgroup", "container", "vfio", "variable"])
def test_only_the_gpus_that_were_granted_are_judged(pair, how):
    pair.scale("memory_read", 0.1, gpu=0)
    pair.machine.container = how == "container"
    if how in ("cgroup", "container"):
        pair.machine.withhold(0)
    if how == "vfio":
        pair.machine.bind(0, "vfio-pci")
    checked = pair.check(**({"CUDA_VISIBLE_DEVICES": "1"} if how == "variable" else {}))
    assert checked.outcome == PASS
    assert checked.devices("gpu-stream") == [pair.uuid(1)]
    assert checked.the(code="gpu-not-ours")["status"] == "unchecked"


def test_a_gpu_that_no_driver_has_taken_fails(pair):
    pair.machine.bind(1, None)
    checked = pair.check()
    assert checked.outcome == FAIL
    assert checked.the(code="gpu-unclaimed")["device"] == pair.machine.gpus[1]["pci_address"]


def test_a_gpu_that_the_driver_has_lost_fails_and_the_other_is_measured(pair):
    pair.machine.lose(0)
    checked = pair.check()
    assert checked.outcome == FAIL
    assert checked.the(code="gpu-lost")["status"] == "fail"
    assert checked.the(check="mem-bw/h2d_bw", status="pass")["device"] == pair.uuid(1)


def test_a_gpu_that_another_driver_has_is_not_passed(pair):
    pair.machine.bind(1, "nouveau")
    checked = pair.check()
    assert checked.outcome == INCOMPLETE
    assert "nouveau" in checked.the(code="gpu-unusable")["cause"]


@pytest.mark.parametrize(("expected", "outcome"), [(1, PASS), (2, PASS), (3, FAIL)])
def test_fewer_gpus_than_expected_fail(pair, expected, outcome):
    checked = pair.check("--expect-gpus", expected)
    assert checked.outcome == outcome
    count = checked.the(code="gpu-count")
    assert (count["status"], count["value"], count["expected"]) == (outcome[0], 2, expected)


def test_a_driver_with_no_gpu_is_incomplete_unless_none_is_expected(no_gpu):
    checked = no_gpu.check()
    assert checked.outcome == INCOMPLETE
    assert checked.the(code="no-gpu")["status"] == "error"
    assert no_gpu.check("--expect-gpus", 0).outcome == PASS


def test_with_no_gpu_and_no_driver_the_host_is_judged_alone(no_gpu):
    no_gpu.machine.remove_driver()
    checked = no_gpu.check()
    assert checked.outcome == WARN
    assert checked.the(code="no-gpu")["status"] == "warn"
    assert len(checked.findings(code="verified")) == 3
    assert no_gpu.check("--strict").outcome == ("warn", 1)
    assert no_gpu.check("--strict", "--expect-gpus", 0).outcome == PASS
    assert no_gpu.check("--expect-gpus", 1).outcome == FAIL


def test_a_build_without_gpu_workers_passes_no_gpu(build_dir, tmp_path):
    simulation = Simulation(copy_of_build(build_dir, tmp_path, without=["cuda", "blas"]), build_dir)
    simulation.offered = {name for name in simulation.offered if name.startswith("cpu-")}
    checked = simulation.check()
    assert checked.outcome == INCOMPLETE
    for key in ("tensor-flops:burst", "gpu-stream", "mem-bw"):
        missing = checked.the(code="not-measured", check=key, device=simulation.uuid(1))
        assert "built without its cuda worker" in missing["cause"]


def test_the_driver_alone_is_enough_for_a_pass(build_dir, tmp_path):
    simulation = Simulation(copy_of_build(build_dir, tmp_path, without=["blas"]), build_dir, gpus=1)
    simulation.whole = True
    simulation.offered.remove("gemm-flops")
    checked = simulation.check()
    assert checked.outcome == PASS
    assert "blas worker" in checked.the(code="left-out", check="gemm-flops:bf16")["cause"]
    assert "unchecked GPU 0: gemm-flops:bf16, gemm-flops:formats were left out." in checked.rows()
