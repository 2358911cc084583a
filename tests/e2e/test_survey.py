"""How the survey describes GPUs, MIG slices and processes, whatever the driver can or cannot answer."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from machines import (
    HANG,
    MIB,
    NOT_SUPPORTED,
)
from surveyed import LIBRARIES, WITH_NVML, Surveyed, all_in, column

FAKE_NVML = Path(__file__).parents[1] / "fakes" / "fake_nvml.cpp"
NVML_FUNCTIONS = re.findall(r"^Status (nvml\w+)", FAKE_NVML.read_text(), re.MULTILINE)


@pytest.fixture
def machine(tmp_path, build_dir):
    return Surveyed(tmp_path, build_dir)


def test_a_healthy_machine_is_described_in_full(machine):
    machine.gpus[3].update(slot_generation=4, slot_width=8, upstream_link=(3, 4), power_limit_w=500)
    inventory = machine.survey()
    assert inventory["absent"] == []
    assert inventory["host"]["cpu_model"] == "Staged CPU"
    assert inventory["driver"] == {
        "installed": True,
        "version": "580.65.06",
        "cuda_version": 13000,
        "nvml_problem": "",
        "cuda_problem": "",
    }
    assert inventory["gpus"][3] == {
        "uuid": machine.uuids(3),
        "parent_uuid": "",
        "name": "NVIDIA H100 80GB HBM3",
        "serial": "1650000000003",
        "pci_address": "0000:33:00.0",
        "index": 3,
        "compute_capability": 90,
        "sm_count": 132,
        "max_sm_clock_mhz": 1980,
        "max_memory_clock_mhz": 2619,
        "memory_bus_bits": 5120,
        "memory_bytes": 81559 * MIB,
        "used_memory_bytes": 0,
        "ecc_enabled": True,
        "power_limit_w": 500,
        "default_power_limit_w": 700,
        "utilization_percent": 0,
        "processes": [],
        "card_link": {"generation": 5, "width": 16},
        "slot_link": {"generation": 4, "width": 8},
        "upstream_link": {"generation": 3, "width": 4},
        "numa_node": 1,
    }


@LIBRARIES
def test_either_library_gives_what_the_limits_need(machine, libraries):
    machine.libraries = libraries
    machine.gpus[0].update(compute_capability=80, sm_count=108, cores_per_sm=64)
    inventory = machine.survey()
    for key in ("uuid", "name", "sm_count", "compute_capability", "max_memory_clock_mhz", "memory_bus_bits"):
        assert column(inventory["gpus"], key) == column(machine.gpus, key)
    for library in ("nvml", "cuda"):
        assert bool(inventory["driver"][f"{library}_problem"]) == (library not in libraries)


def test_the_cards_own_idle_link_is_not_its_upstream_link(machine):
    machine.gpus[0]["link_generation"] = 1
    assert machine.survey()["gpus"][0]["upstream_link"] == {"generation": 5, "width": 16}


def test_a_virtual_machines_bridges_are_ignored(machine):
    machine.virtual = True
    inventory = machine.survey()
    assert inventory["host"]["is_virtual"]
    assert inventory["gpus"][0]["upstream_link"] == {"generation": None, "width": None}


@pytest.mark.parametrize("missing", [["sys"], ["proc"], ["sys", "proc", "dev"]], ids="+".join)
def test_a_sandbox_without_system_files_still_has_its_gpus(machine, missing):
    environment = machine.environment()
    for folder in missing:
        shutil.rmtree(machine.sysroot / folder)
    assert machine.sort(environment=environment) == ([0, 1, 2, 3], {})
    assert machine.survey(environment=environment)["gpus"][0]["card_link"]["generation"] == 5


def test_odd_sysfs_values_are_left_empty(machine):
    machine.gpus[0].update(card_generation=None, card_width=None, numa_node=-1, upstream_link=(None, None))
    gpu = machine.survey()["gpus"][0]
    assert gpu["card_link"] == gpu["upstream_link"] == {"generation": None, "width": None}
    assert gpu["numa_node"] is None


def test_addresses_that_sysfs_does_not_share_lose_no_gpu(machine):
    for index, gpu in enumerate(machine.gpus):
        gpu["bus_id"] = f"0001:0{index}:00.0"
    inventory = machine.survey()
    assert (len(inventory["gpus"]), inventory["absent"]) == (4, [])


@WITH_NVML
def test_every_slice_and_every_whole_gpu_beside_them_is_granted(machine, libraries):
    machine.libraries = libraries
    slices = machine.partition(1, 2)
    slices[1].update(sm_count=60, memory_bytes=40448 * MIB)
    inventory = machine.survey()
    assert inventory["absent"] == []
    assert column(inventory["gpus"], "uuid") == column([machine.gpus[0], *slices, *machine.gpus[2:]], "uuid")
    assert column(inventory["gpus"], "parent_uuid") == ["", machine.uuids(1), machine.uuids(1), "", ""]
    assert column(inventory["gpus"], "sm_count") == [132, 16, 60, 132, 132]
    assert column(inventory["gpus"], "memory_bus_bits") == [5120, 640, 2560, 5120, 5120]


@WITH_NVML
def test_a_list_of_slices_and_gpus_is_granted_whole(machine, libraries):
    machine.libraries = libraries
    slices = machine.partition(1, 3)
    chosen = [slices[2]["uuid"], machine.uuids(3), slices[0]["uuid"]]
    inventory = machine.survey(",".join(chosen))
    assert column(inventory["gpus"], "uuid") == chosen
    assert column(inventory["absent"], "uuid") == [machine.uuids(0), slices[1]["uuid"], machine.uuids(2)]
    assert set(column(inventory["absent"], "state")) == {"withheld"}


@LIBRARIES
def test_one_slice_is_described_as_itself(machine, libraries):
    machine.libraries = libraries
    uuid = machine.partition(1, 2)[1]["uuid"]
    [gpu] = machine.survey(uuid)["gpus"]
    assert (gpu["uuid"], gpu["parent_uuid"]) == (uuid, machine.uuids(1))
    assert (gpu["sm_count"], gpu["memory_bus_bits"], gpu["memory_bytes"]) == (16, 640, 9984 * MIB)


@LIBRARIES
@pytest.mark.parametrize("slices", [0, 2])
def test_mig_on_an_unselected_gpu_changes_nothing(machine, libraries, slices):
    machine.libraries = libraries
    machine.partition(1, slices)
    assert machine.sort("3,0") == ([3, 0], all_in("withheld", 1, 2))


@pytest.mark.parametrize("function", NVML_FUNCTIONS)
def test_no_gpu_is_lost_when_a_function_is_not_supported(machine, function):
    machine.faults[function] = NOT_SUPPORTED
    inventory = machine.survey()
    assert inventory["absent"] == []
    for key in ("uuid", "pci_address", "sm_count", "max_sm_clock_mhz", "memory_bus_bits"):
        assert column(inventory["gpus"], key) == column(machine.gpus, key)


@pytest.mark.parametrize("function", [name for name in NVML_FUNCTIONS if "Mig" in name or "Attributes" in name])
def test_a_slice_is_never_taken_for_its_card_when_a_function_is_not_supported(machine, function):
    uuid = machine.partition(0, 1)[0]["uuid"]
    machine.faults[function] = NOT_SUPPORTED
    inventory = machine.survey()
    assert inventory["absent"] == []
    sms = {gpu["uuid"]: gpu["sm_count"] for gpu in inventory["gpus"]}
    assert sms == {uuid: 16} | {gpu["uuid"]: 132 for gpu in machine.gpus[1:]}


def test_what_is_not_supported_is_empty_and_not_zero(machine):
    unknown = ("power_limit_w", "utilization_percent", "used_memory_bytes", "ecc_enabled", "max_sm_clock_mhz")
    machine.gpus[0].update(dict.fromkeys(unknown), slot_width=0)
    gpu = machine.survey()["gpus"][0]
    assert [gpu[key] for key in unknown] == [None] * len(unknown)
    assert gpu["slot_link"]["width"] is None


@pytest.mark.parametrize(("nvml", "used"), [("nvml", 100 * MIB), ("old_nvml", None)])
def test_processes_are_listed_by_new_and_old_drivers(machine, nvml, used):
    machine.libraries = [nvml, "cuda"]
    for pid in range(100, 200):
        machine.add_process(1, pid, f"train-{pid}", MIB)
    gpu = machine.survey()["gpus"][1]
    assert gpu["processes"] == [{"pid": pid, "name": f"train-{pid}", "memory_bytes": MIB} for pid in range(100, 200)]
    assert gpu["used_memory_bytes"] == used


def test_a_process_that_nvml_cannot_name_is_named_from_proc(machine):
    machine.add_process(0, 41, None)
    machine.files["proc/41/comm"] = "python"
    assert column(machine.survey()["gpus"][0]["processes"], "name") == ["python"]


def test_in_a_container_a_namesake_of_a_host_process_is_not_named(machine):
    machine.container = True
    machine.add_process(0, 41, "bash")
    machine.add_process(0, 42, "python")
    machine.files = {"proc/41/comm": "bash", "proc/41/maps": "/lib/libc.so.6", "proc/42/maps": "/dev/nvidiactl"}
    assert column(machine.survey()["gpus"][0]["processes"], "name") == ["", "python"]


@pytest.mark.parametrize(
    ("gpu", "function", "step"),
    [
        (None, "nvmlInit_v2", "starting NVML"),
        (2, "nvmlDeviceGetHandleByIndex_v2", "reading GPU 2 (0000:2b:00.0) through NVML"),
        (3, "nvmlDeviceGetSerial", "reading GPU 3 (0000:33:00.0) through NVML"),
        (None, "cuInit", "starting CUDA"),
        (1, "cuDeviceGetAttribute", "reading CUDA device 1"),
    ],
)
def test_a_hang_leaves_a_last_line_that_names_it(machine, gpu, function, step):
    (machine.faults if gpu is None else machine.gpus[gpu]["faults"])[function] = HANG
    with subprocess.Popen([machine.program], env=machine.environment(), stdout=subprocess.PIPE, bufsize=0) as survey:
        try:
            for line in survey.stdout:
                if step in line.decode() or not json.loads(line)["unfinished"]:
                    break
            with pytest.raises(subprocess.TimeoutExpired):
                survey.wait(0.3)
        finally:
            survey.kill()
        assert survey.stdout.read() == b""
    last = json.loads(line)
    assert (last["unfinished"], last["absent"]) == (step, [])
