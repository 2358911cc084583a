"""Which figures `gpuvet check` passes, and which it fails."""

import fnmatch
import re

import pytest
from simulation import FAIL, FIGURES, INCOMPLETE, PASS, TESTS, WARN, Simulation, benchmark_of

H200_MEMORY = {"memory_read": 4712, "memory_copy": 4261, "memory_triad": 4398}
GEMMS = ("bf16_burst", "fp64_burst", "fp32_burst", "tf32_burst", "fp8_burst", "int8_burst")


@pytest.fixture
def alone(gpuvet, build_dir):
    """One GPU, so that only its own limits can fail it."""
    return Simulation(gpuvet, build_dir, gpus=1)


@pytest.fixture
def pair(gpuvet, build_dir):
    return Simulation(gpuvet, build_dir)


def make_h200(simulation):
    simulation.model(name="NVIDIA H200", max_memory_clock_mhz=3201, memory_clock_mhz=3201, memory_bus_bits=6016)
    simulation.set(**H200_MEMORY)


def metrics(findings):
    return {finding["check"].partition("/")[2] for finding in findings}


def test_a_healthy_machine_passes_after_every_test_has_run_once(pair):
    pair.whole = True
    checked = pair.check()
    assert checked.outcome == PASS
    assert {job["key"] for job in checked.jobs()} == TESTS.keys()
    assert [job["key"] for job in checked.jobs()][:6:2] == ["tensor-flops:burst", "gpu-stream", "mem-bw"]
    assert not checked.findings(code="left-out") + checked.findings(code="no-reference")
    judged = [checked.findings(code="as-expected", device=pair.uuid(gpu)) for gpu in (0, 1)]
    assert len(judged[0]) == len(judged[1]) >= 17
    assert len(checked.findings(code="verified", device=None)) == 3


def test_the_simulated_figures_are_ones_that_the_real_workers_declare(pair):
    for key, test in TESTS.items():
        declared = pair.built[benchmark_of(key)]["metrics"]
        for figure in test.figures.values():
            fitting = [one for one in declared if fnmatch.fnmatch(figure.metric, re.sub("<.*?>", "*", one["name"]))]
            assert (figure.unit, figure.better) in [(one["unit"], one["better"]) for one in fitting], figure


def test_a_figure_is_held_against_the_limit_of_the_device_itself(alone):
    alone.whole = True
    checked = alone.check()
    read = checked.the(check=f"gpu-stream/{FIGURES['memory_read'].metric}")
    assert read["limit"] == pytest.approx(2 * 2.619 * 5120 / 8)
    assert read["expected"] == pytest.approx(0.905 * read["limit"])
    assert (read["value"], read["unit"], read["serial"]) == (3200, "GB/s", alone.machine.gpus[0]["serial"])
    assert read["interval"] == pytest.approx([3196.8, 3203.2])
    assert checked.the(check="tensor-flops:burst/burst_flops")["limit"] == pytest.approx(4096 * 132 * 1980e6 / 1e12)
    assert checked.the(check="mem-bw/h2d_bw")["limit"] == pytest.approx(32 * 16 / 8 * 128 / 130)
    assert checked.the(check="kernel-launch/wall_time")["expected"] == 0.05


def test_a_healthy_h200_with_the_slowest_healthy_host_link_passes(pair):
    pair.whole = True
    make_h200(pair)
    pair.set(host_to_gpu=29, gpu_to_host=29)
    checked = pair.check()
    assert checked.outcome == PASS
    assert not checked.findings(code="no-reference")


@pytest.mark.parametrize(
    ("figure", "factor", "code"),
    [
        ("memory_read", 0.9, "memory-slow"),
        ("memory_copy", 0.9, "memory-slow"),
        ("memory_triad", 0.9, "memory-slow"),
        ("tensor_burst", 0.9, "compute-slow"),
        ("bf16_burst", 0.9, "compute-slow"),
        ("tensor_sustained", 0.8, "compute-slow"),
        ("host_to_gpu", 0.5, "host-link-slow"),
    ],
)
def test_a_figure_that_is_low_twice_fails(alone, figure, factor, code):
    alone.scale(figure, factor)
    checked = alone.check()
    assert checked.outcome == FAIL
    failed = checked.the(status="fail")
    assert (failed["code"], failed["device"], metrics([failed])) == (code, alone.uuid(0), {FIGURES[figure].metric})
    assert failed["value"] < failed["expected"] < FIGURES[figure].healthy
    assert failed["cause"] and failed["action"]


def test_memory_of_an_h200_that_is_10_percent_low_fails(alone):
    make_h200(alone)
    alone.set(**{name: 0.9 * value for name, value in H200_MEMORY.items()})
    checked = alone.check()
    assert checked.outcome == FAIL
    assert metrics(checked.findings(status="fail")) == {FIGURES[name].metric for name in H200_MEMORY}


def test_gpus_that_are_all_equally_slow_all_fail(pair):
    pair.scale("tensor_burst", 0.9)
    checked = pair.check()
    assert checked.outcome == FAIL
    assert [finding["device"] for finding in checked.findings(status="fail")] == [pair.uuid(0), pair.uuid(1)]


def test_a_gpu_above_its_floor_and_well_below_its_siblings_fails(gpuvet, build_dir):
    simulation = Simulation(gpuvet, build_dir, gpus=3)
    simulation.scale("fp8_burst", 0.75, gpu=1)
    checked = simulation.check()
    assert checked.outcome == FAIL
    failed = checked.the(status="fail")
    assert (failed["device"], failed["expected"]) == (simulation.uuid(1), pytest.approx(0.8 * 1450e3))
    assert "like GPUs here reach 1450 TFLOPS, and beside them at least 1160 TFLOPS passes" in failed["message"]
    assert failed["message"].count("passes") == 1


def test_a_gpu_of_another_model_is_no_sibling(pair):
    pair.machine.gpus[1]["name"] = "NVIDIA H100 PCIe"
    pair.scale("memory_read", 0.8, gpu=1)
    assert pair.check().outcome == PASS


def test_a_host_link_that_only_lags_its_siblings_warns(pair):
    pair.set(gpu=1, host_to_gpu=30)
    checked = pair.check()
    assert checked.outcome == WARN
    assert checked.the(code="host-link-slow")["device"] == pair.uuid(1)
    assert checked.devices("mem-bw:again") == [pair.uuid(1)]


def test_a_figure_that_is_low_once_and_fine_again_passes(pair):
    pair.scale("memory_read", 0.5, gpu=1, attempt=0)
    checked = pair.check()
    assert checked.outcome == PASS
    assert checked.devices("gpu-stream:again") == [pair.uuid(0), pair.uuid(1)]
    read = checked.the(device=pair.uuid(1), check=f"gpu-stream/{FIGURES['memory_read'].metric}")
    assert read["value"] == 3200
    assert "another try gave 1600 GB/s" in read["message"]


def test_a_low_figure_that_cannot_be_measured_again_is_not_a_failure(alone):
    alone.scale("memory_read", 0.5)
    alone.fault("gpu-stream", "crash at work", attempt=1)
    checked = alone.check()
    assert checked.outcome == INCOMPLETE
    assert checked.the(code="unconfirmed")["value"] == 1600


@pytest.mark.parametrize("value", [None, 0])
def test_no_gpu_passes_without_an_essential_figure(pair, value):
    pair.set(gpu=0, gpu_to_host=value)
    checked = pair.check()
    assert checked.outcome == INCOMPLETE
    assert checked.the(code="not-measured")["device"] == pair.uuid(0)


def test_a_format_that_the_gpu_lacks_is_no_fault(alone):
    alone.set(fp8_burst=None)
    assert alone.check().outcome == PASS


def test_a_figure_beyond_the_hardware_is_not_believed(alone):
    alone.scale("memory_read", 2)
    checked = alone.check()
    assert checked.outcome == WARN
    assert checked.the(code="no-limit")["value"] == 6400


def test_a_gpu_whose_limit_is_unknown_does_not_pass(alone):
    alone.whole = True
    alone.model(name="NVIDIA Z1", compute_capability=150)
    checked = alone.check()
    assert checked.outcome == WARN
    assert metrics(checked.findings(code="no-limit")) == {"burst_flops"}


@pytest.mark.parametrize(
    ("name", "passes", "fails"),
    [("NVIDIA H800", 0.8, 0.7), ("NVIDIA Unheard Of", 0.6, 0.5)],
    ids=["datasheet", "unknown"],
)
def test_a_model_that_was_never_measured_has_loose_floors_and_says_so(alone, name, passes, fails):
    alone.model(name=name)
    alone.scale("memory_read", passes)
    checked = alone.check()
    assert checked.outcome == PASS
    assert name in checked.the(code="no-reference", status="unchecked")["message"]

    alone.scale("memory_read", fails)
    checked = alone.check()
    assert checked.outcome == FAIL
    assert "a loose floor" in checked.the(status="fail")["message"]


@pytest.fixture
def slices(pair):
    """GPU 1 as two MIG slices, each with an eighth of the card's SMs and memory."""
    uuids = [piece["uuid"] for piece in pair.machine.partition(1, 2)]
    for name in ("tensor_burst", "tensor_sustained", *H200_MEMORY, *GEMMS):
        pair.scale(name, 0.12, gpu=1)
    return uuids


def test_mig_slices_are_held_against_their_own_share(pair, slices):
    pair.whole = True
    checked = pair.check(CUDA_VISIBLE_DEVICES=",".join(slices))
    assert checked.outcome == PASS
    assert checked.devices("gpu-stream") == slices
    assert [finding["device"] for finding in checked.findings(code="no-reference")] == sorted(slices)
    assert not checked.devices("gpu-copy-bw")


def test_a_slow_mig_slice_fails_by_its_own_name(pair, slices):
    pair.scale("memory_read", 0.1, gpu=slices[1])
    checked = pair.check(CUDA_VISIBLE_DEVICES=",".join(slices))
    assert checked.outcome == FAIL
    assert checked.the(status="fail")["device"] == slices[1]
    assert f"GPU 1 {slices[1][:12]}" in checked.stdout


@pytest.mark.usefixtures("slices")
def test_mig_on_a_gpu_that_is_not_selected_changes_nothing(pair):
    checked = pair.check(CUDA_VISIBLE_DEVICES="0")
    assert checked.outcome == PASS
    assert checked.devices("gpu-stream") == [pair.uuid(0)]
    assert not checked.findings(code="no-reference")


def test_the_slices_of_one_card_count_as_one_gpu(pair, slices):
    checked = pair.check("--expect-gpus", 2, CUDA_VISIBLE_DEVICES=",".join(slices))
    assert checked.outcome == FAIL
    assert checked.the(code="gpu-count")["value"] == 1
