"""What `gpuvet check` gives as the cause of a low figure, and what it says of a GPU whose figures pass."""

import pytest
from machines import MIB
from simulation import FAIL, INCOMPLETE, PASS, WARN, Simulation

POWER_CAP = 0x4
HARDWARE_SLOWDOWN = 0x8
SOFTWARE_THERMAL = 0x20
POWER_BRAKE = 0x80


@pytest.fixture
def alone(gpuvet, build_dir):
    return Simulation(gpuvet, build_dir, gpus=1)


@pytest.fixture
def pair(gpuvet, build_dir):
    return Simulation(gpuvet, build_dir)


@pytest.mark.parametrize(
    ("under_load", "code", "cause"),
    [
        ({"tensor_sustained": 600, "clock_events": POWER_CAP, "sm_clock_mhz": 1200}, "power-capped", "to 1200 MHz"),
        (
            {"tensor_burst": 600, "clock_events": SOFTWARE_THERMAL | POWER_CAP, "temperature_c": 91},
            "overheating",
            "at 91 C",
        ),
        (
            {"tensor_burst": 170, "clock_events": POWER_BRAKE | HARDWARE_SLOWDOWN, "sm_clock_mhz": 345},
            "power-brake",
            "to 345 MHz",
        ),
        ({"tensor_burst": 690, "sm_clock_mhz": 1410}, "clocks-lowered", "SM clock was 1410 MHz of 1980"),
        ({"memory_read": 1950, "memory_clock_mhz": 1593}, "clocks-lowered", "memory clock was 1593 MHz of 2619"),
        ({"host_to_gpu": 27, "gpu_to_host": 27, "link_width": 8}, "pcie-narrow", "x8 of x16"),
        ({"host_to_gpu": 13, "gpu_to_host": 13, "link_generation": 3}, "pcie-slow", "generation 3 of 5"),
        ({"slowest_sm": 60, "sm17": 4400}, "slow-sm", "SM 17 "),
        ({"to_peers": 200}, "peer-link-slow", "links to other GPUs"),
    ],
    ids=lambda value: "" if isinstance(value, dict) else value,
)
def test_the_telemetry_names_the_cause(pair, under_load, code, cause):
    pair.set(gpu=1, **under_load)
    checked = pair.check()
    assert checked.outcome == FAIL
    for failed in checked.findings(status="fail"):
        assert (failed["code"], failed["device"]) == (code, pair.uuid(1))
        assert cause in failed["cause"]
        assert failed["action"] in checked.stdout
    assert f"GPU 1 (serial {pair.machine.gpus[1]['serial']})" in checked.stdout


def test_a_lowered_power_limit_is_named_with_the_command_that_restores_it(alone):
    alone.model(power_limit_w=400)
    alone.set(tensor_sustained=600, clock_events=POWER_CAP)
    checked = alone.check()
    assert checked.outcome == FAIL
    capped = checked.the(code="power-capped")
    assert "400 W of the default 700 W" in capped["cause"]
    assert f"nvidia-smi -i {alone.uuid(0)} -pl 700" in capped["action"]


def test_what_healthy_cards_do_under_load_and_at_rest_is_no_fault(alone):
    alone.model(link_generation=1, sm_clock_mhz=345)
    alone.set(clock_events=POWER_CAP, sm_clock_mhz=1650, link_generation=5)
    assert alone.check().outcome == PASS


def test_a_slot_that_has_trained_to_half_width_fails(alone):
    alone.model(slot_width=8, link_width=8)
    alone.set(host_to_gpu=27, gpu_to_host=27)
    checked = alone.check()
    assert checked.outcome == FAIL
    assert checked.the(check="mem-bw/d2h_bw")["code"] == "pcie-narrow"


def test_a_narrow_link_above_the_switch_is_named(alone):
    alone.model(upstream_link=(5, 8))
    alone.set(host_to_gpu=27, gpu_to_host=27)
    checked = alone.check()
    assert checked.outcome == FAIL
    assert "switch and the CPU is x8" in checked.the(check="mem-bw/h2d_bw", code="pcie-narrow")["cause"]


def test_a_link_reading_that_the_measured_rate_disproves_is_ignored(alone):
    alone.set(link_width=1)
    assert alone.check().outcome == PASS


def test_a_host_one_generation_older_than_its_cards_is_no_fault(pair):
    pair.model(slot_generation=4, link_generation=4, upstream_link=(4, 16))
    pair.set(host_to_gpu=26, gpu_to_host=26)
    assert pair.check().outcome == PASS


def test_one_slot_that_is_a_generation_behind_the_others_warns(pair):
    pair.machine.gpus[1].update(slot_generation=4, link_generation=4)
    pair.set(gpu=1, host_to_gpu=26, gpu_to_host=26)
    checked = pair.check()
    assert checked.outcome == WARN
    assert {finding["device"] for finding in checked.findings(code="pcie-slow")} == {pair.uuid(1)}


def test_a_gpu_that_another_process_slows_is_not_failed_and_the_process_is_named(pair):
    pair.machine.add_process(1, 4242, "train.py")
    pair.scale("tensor_burst", 0.5, gpu=1)
    checked = pair.check()
    assert checked.outcome == INCOMPLETE
    busy = checked.the(code="gpu-busy", status="error")
    assert busy["device"] == pair.uuid(1)
    assert "train.py (pid 4242, 1024 MiB)" in busy["cause"]


def test_a_process_that_a_container_hides_is_known_by_its_memory(alone):
    alone.model(used_memory_bytes=30000 * MIB, utilization_percent=100)
    alone.scale("memory_read", 0.5)
    checked = alone.check()
    assert checked.outcome == INCOMPLETE
    assert "30000 MiB" in checked.the(code="gpu-busy", status="error")["cause"]


def test_a_process_name_cannot_drive_the_terminal(alone):
    alone.set(other_processes=[{"pid": 7, "name": "\x1b[2Jevil\nVerdict: pass"}])
    checked = alone.check()
    assert checked.outcome == WARN
    assert "evil" in checked.stdout
    assert "\x1b" not in checked.stdout
    assert "\nVerdict: pass" not in checked.stdout


@pytest.mark.parametrize(
    ("at_rest", "under_load", "code"),
    [
        ({"power_limit_w": 500}, {}, "power-capped"),
        ({}, {"clock_events": SOFTWARE_THERMAL}, "overheating"),
        ({}, {"launch": 0.08}, "launch-slow"),
    ],
    ids=["power limit", "heat", "launch"],
)
def test_trouble_that_leaves_the_rates_alone_warns(alone, at_rest, under_load, code):
    alone.model(**at_rest)
    alone.set(**under_load)
    checked = alone.check()
    assert checked.outcome == WARN
    assert checked.the(code=code)["status"] == "warn"


def test_without_nvml_a_gpu_is_still_judged_and_the_cause_is_unknown(alone):
    alone.machine.libraries = ["cuda"]
    checked = alone.check()
    assert checked.outcome == WARN
    assert checked.the(code="no-telemetry")["device"] == alone.uuid(0)

    alone.scale("memory_read", 0.9)
    checked = alone.check()
    assert checked.outcome == FAIL
    assert "could not be read" in checked.the(code="memory-slow")["cause"]
