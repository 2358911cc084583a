"""Which GPUs the survey finds to be ours, and why the others are not."""

import os
import shutil

import pytest
from machines import (
    DRIVER_NOT_LOADED,
    GPU_IS_LOST,
    NO_PERMISSION,
    UNKNOWN_ERROR,
    VERSION_MISMATCH,
)
from surveyed import LIBRARIES, WITH_NVML, Surveyed, all_in, column


@pytest.fixture
def machine(tmp_path, build_dir):
    return Surveyed(tmp_path, build_dir)


@pytest.mark.parametrize(
    ("files", "states"),
    [
        ({"class": "0x030000"}, ["unclaimed"]),
        ({"class": "0x068000"}, []),
        ({"class": "0x040300"}, []),
        ({"class": "0x030200", "physfn": ""}, []),
        ({"class": "0x030000", "vendor": "0x1a03"}, []),
    ],
    ids=["vga", "nvswitch", "audio", "virtual-function", "other-vendor"],
)
def test_only_nvidia_gpus_count_on_the_bus(machine, files, states):
    for name, content in {"vendor": "0x10de", **files}.items():
        machine.files[f"sys/bus/pci/devices/0000:f0:00.4/{name}"] = content
    assert column(machine.survey()["absent"], "state") == states


def test_cuda_decides_the_order_and_what_an_index_means(machine):
    machine.cuda_order = [2, 0, 3, 1]
    assert machine.sort() == ([2, 0, 3, 1], {})
    assert machine.sort("2,0") == ([3, 2], all_in("withheld", 0, 1))
    assert column(machine.survey("0")["gpus"], "serial") == [machine.gpus[2]["serial"]]


@LIBRARIES
def test_unselected_gpus_are_withheld(machine, libraries):
    machine.libraries = libraries
    assert machine.sort("3,1") == ([3, 1], all_in("withheld", 0, 2))
    assert machine.sort(machine.uuids(2, 0)[:-20]) == ([2, 0], all_in("withheld", 1, 3))
    assert machine.sort("1,9,2") == ([1], all_in("withheld", 0, 2, 3))
    assert machine.sort("") == ([], all_in("withheld", 0, 1, 2, 3))


def test_selecting_nothing_is_no_cuda_problem(machine):
    assert machine.survey("")["driver"]["cuda_problem"] == ""


@pytest.mark.parametrize(("status", "words"), [(802, "system not yet initialized"), (100, "finds no GPU")])
def test_when_cuda_cannot_start_nvml_gives_the_gpus(machine, status, words):
    machine.faults["cuInit"] = status
    assert words in machine.survey()["driver"]["cuda_problem"]
    assert machine.sort("1") == ([1], all_in("withheld", 0, 2, 3))


@LIBRARIES
@pytest.mark.parametrize("in_proc", [True, False])
def test_a_container_withholds_the_gpus_it_was_not_given(machine, libraries, in_proc):
    machine.libraries = libraries
    machine.container = True
    for index in (0, 1, 3):
        machine.withhold(index)
        machine.gpus[index]["in_proc"] = in_proc
    assert machine.sort() == ([2], all_in("withheld", 0, 1, 3))


@WITH_NVML
def test_a_gpu_that_nvml_refuses_is_withheld_and_takes_no_index(machine, libraries):
    machine.libraries = libraries
    machine.gpus[0].update(in_cuda=False, faults={"nvmlDeviceGetHandleByIndex_v2": NO_PERMISSION})
    assert machine.sort("0") == ([1], all_in("withheld", 0, 2, 3))


@pytest.mark.skipif(os.geteuid() == 0, reason="root may open any file")
def test_a_device_node_that_we_may_not_open_withholds_its_gpu(machine):
    machine.gpus[1].update(in_nvml=False, in_cuda=False)
    environment = machine.environment()
    (machine.sysroot / "dev" / "nvidia1").chmod(0)
    assert machine.sort(environment=environment) == ([0, 2, 3], {1: "withheld"})


def test_a_gpu_that_the_module_excludes_is_withheld(machine):
    machine.gpus[1].update(in_nvml=False, in_cuda=False, excluded=True)
    assert machine.sort() == ([0, 2, 3], {1: "withheld"})


@pytest.mark.parametrize(("container", "state"), [(True, "withheld"), (False, "unusable")])
def test_no_driver_library_is_a_fault_only_on_the_host(machine, container, state):
    machine.libraries = []
    machine.container = container
    assert machine.sort() == ([], all_in(state, 0, 1, 2, 3))


def test_gpus_are_told_apart_by_their_kernel_driver(machine):
    for index, driver in enumerate(["vfio-pci", "pci-stub", "nouveau", None]):
        machine.bind(index, driver)
    assert machine.sort() == ([], {0: "vfio", 1: "vfio", 2: "other", 3: "unclaimed"})


def test_a_machine_without_a_driver_says_so(machine):
    machine.remove_driver()
    assert not machine.survey()["driver"]["installed"]
    assert machine.sort() == ([], all_in("unclaimed", 0, 1, 2, 3))


@pytest.mark.parametrize(
    "change",
    [
        {"faults": {"nvmlDeviceGetHandleByIndex_v2": GPU_IS_LOST}},
        {"faults": {"nvmlDeviceGetHandleByIndex_v2": UNKNOWN_ERROR}},
        {"faults": {"nvmlDeviceGetHandleByIndex_v2": GPU_IS_LOST}, "in_cuda": True},
        {"faults": {"nvmlDeviceGetTemperature": GPU_IS_LOST}, "in_cuda": True},
        {"in_nvml": False, "has_node": False, "answers_on_bus": False},
        {"in_nvml": False, "has_node": False, "on_bus": False},
        {"in_nvml": False},
        {},
    ],
    ids=["lost", "unknown-error", "still-in-cuda", "lost-later", "silent", "gone", "not-in-nvml", "not-in-cuda"],
)
def test_each_sign_of_a_lost_gpu_is_enough(machine, change):
    machine.gpus[2].update({"in_cuda": False, **change})
    assert machine.sort() == ([0, 1, 3], {2: "lost"})
    assert machine.survey()["absent"][0]["uuid"] == machine.uuids(2)


def test_a_lost_gpu_is_found_among_withheld_ones(machine):
    machine.container = True
    machine.withhold(0)
    machine.lose(2)
    assert machine.sort() == ([1, 3], {0: "withheld", 2: "lost"})


def test_a_lost_gpu_is_reported_even_with_no_address_to_give(machine):
    machine.lose(2)
    environment = machine.environment()
    shutil.rmtree(machine.sysroot)
    [lost] = machine.survey(environment=environment)["absent"]
    assert lost["state"] == "lost"
    assert "GPU 2" in lost["detail"]


def test_a_lost_gpu_that_stops_nvml_starting_does_not_hide_the_rest(machine):
    machine.faults["nvmlInit_v2"] = UNKNOWN_ERROR
    machine.libraries = ["nvml"]
    machine.lose(1)
    assert machine.sort() == ([0, 2, 3], {1: "lost"})


def test_a_gpu_missing_from_cuda_is_lost_only_if_selected(machine):
    machine.gpus[1]["in_cuda"] = False
    assert machine.sort("0,1,2,3") == ([0, 2, 3], {1: "lost"})
    assert machine.sort(machine.uuids(0, 1, 2)) == ([0], {1: "lost", 2: "withheld", 3: "withheld"})
    assert machine.sort(machine.uuids(0)) == ([0], all_in("withheld", 1, 2, 3))


@pytest.mark.parametrize(
    ("status", "words"), [(VERSION_MISMATCH, "different versions"), (DRIVER_NOT_LOADED, "not loaded")]
)
@pytest.mark.parametrize("has_node", [True, False])
def test_a_driver_that_cannot_start_makes_no_gpu_lost_or_withheld(machine, status, words, has_node):
    machine.faults = {"nvmlInit_v2": status, "cuInit": 803}
    for gpu in machine.gpus:
        gpu["has_node"] = has_node
    driver = machine.survey()["driver"]
    assert words in driver["nvml_problem"]
    assert driver["version"] == "580.65.06"
    assert machine.sort() == ([], all_in("unusable", 0, 1, 2, 3))


@LIBRARIES
def test_a_gpu_that_prohibits_compute_is_unusable_if_selected(machine, libraries):
    machine.libraries = libraries
    machine.gpus[1]["compute_mode"] = 2
    assert machine.sort() == ([0, 2, 3], {1: "unusable"})
    assert machine.sort("0") == ([0], all_in("withheld", 1, 2, 3))


@WITH_NVML
def test_mig_with_no_slice_is_unusable_if_selected(machine, libraries):
    machine.libraries = libraries
    machine.partition(1, 0)
    assert machine.sort() == ([0, 2, 3], {1: "unusable"})
    assert machine.sort("1") == ([], {1: "unusable", **all_in("withheld", 0, 2, 3)})
