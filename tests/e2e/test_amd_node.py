"""`node health`, `node info`, `node monitor` and `check` on staged AMD machines."""

import json
import subprocess
import time

import pytest
from amd_machine import GIB, HWMON, AmdMachine, radeon
from health import Node, only
from monitoring import fetch, series, start_exporter
from simulation import Checked, Simulation, copy_of_build


@pytest.fixture
def node(gpuvet, build_dir):
    node = Node(gpuvet, build_dir)
    node.machine = AmdMachine(gpuvet.folder / "machine", build_dir)
    return node


def survey(build_dir, machine, **variables):
    env = {name: value for name, value in machine.environment(**variables).items() if value is not None}
    done = subprocess.run([build_dir / "libexec/gpuvet/gpuvet-survey"], env=env, capture_output=True, check=True)
    return json.loads(done.stdout.splitlines()[-1])


def test_the_survey_describes_each_gpu(node, build_dir):
    inventory = survey(build_dir, node.machine)
    assert (inventory["driver"]["vendor"], inventory["driver"]["version"]) == ("amd", "6.8.5")
    expected = {"uuid": "GPU-c0ffee0100000000", "name": "AMD Instinct MI210", "index": 1, "architecture": "gfx90a"}
    expected |= {"sm_count": 104, "max_sm_clock_mhz": 1700, "memory_bytes": 64 * GIB, "power_limit_w": 300}
    expected |= {"serial": "692231001", "slot_link": {"generation": 4, "width": 16}, "compute_capability": None}
    assert expected.items() <= inventory["gpus"][1].items()


@pytest.mark.parametrize(
    ("variables", "indices"),
    [
        ({"ROCR_VISIBLE_DEVICES": "2,0"}, [2, 0]),
        ({"ROCR_VISIBLE_DEVICES": "GPU-C0FFEE01,7,0"}, [1]),
        ({"ROCR_VISIBLE_DEVICES": "GPU-c0ffee"}, []),
        ({"ROCR_VISIBLE_DEVICES": "1,1,2"}, [1]),
        ({"HIP_VISIBLE_DEVICES": "1,1,2"}, [1, 2]),
        ({"ROCR_VISIBLE_DEVICES": "2,1", "HIP_VISIBLE_DEVICES": "0", "CUDA_VISIBLE_DEVICES": "1"}, [2]),
        ({"CUDA_VISIBLE_DEVICES": "1"}, [1]),
        ({"HIP_VISIBLE_DEVICES": ""}, []),
    ],
)
def test_the_variables_select_gpus_as_they_do_for_rocm(tmp_path, build_dir, variables, indices):
    inventory = survey(build_dir, AmdMachine(tmp_path, build_dir, cards=3), **variables)
    assert [gpu["index"] for gpu in inventory["gpus"]] == indices
    assert [gpu["state"] for gpu in inventory["absent"]] == ["withheld"] * (3 - len(indices))


def test_partitions_are_gpus_of_their_own_and_count_as_one_card(node, build_dir):
    node.machine.cards[1]["partitions"] = 2
    gpus = survey(build_dir, node.machine)["gpus"]
    assert [gpu["parent_uuid"] for gpu in gpus] == ["", node.machine.uuid(1), node.machine.uuid(1)]
    assert len({gpu["uuid"] for gpu in gpus}) == 3
    assert node.health("--expect-gpus", "3").faults() == [("fail", "gpu-count", None)]


def test_a_healthy_machine_passes_without_a_word_of_nvidia(node):
    report = node.health("--expect-gpus", "2", "--expect-idle")
    assert report.verdict == "pass"
    for check in ("ecc", "remap", "clocks", "pcie-link", "pcie-path", "pcie-replays", "processes"):
        assert len(report.findings(check, status="pass")) == 2, check
    assert not any(word in report.stdout for word in ("NVIDIA", "NVML", "CUDA", "nvlink"))
    assert node.health("--require", "nvlink").faults() == [("fail", "feature-missing", None)]


@pytest.mark.parametrize(
    ("name", "content", "status", "code"),
    [
        ("ras/umc_err_count", "ue: 2\nce: 0", "fail", "ecc-uncorrectable"),
        ("ras/aca_sdma", "ue: 1\nce: 0\nde: 0", "fail", "ecc-uncorrectable"),
        ("ras/gpu_vram_bad_pages", "0x00000001 : 0x00001000 : R", None, None),
        ("ras/gpu_vram_bad_pages", "0x00000001 : 0x00001000 : R\n0x00000002 : 0x00001000 : P", "fail", "remap-pending"),
        ("ras/gpu_vram_bad_pages", "0x00000001 : 0x00001000 : F", "fail", "remap-failed"),
        (f"{HWMON}/temp3_input", 94_000, "warn", "overheating"),
        (f"{HWMON}/temp2_crit", 0, None, None),
        ("config", b"\xff" * 64, "fail", "gpu-lost"),
    ],
)
def test_a_fault_in_sysfs_names_its_gpu(node, name, content, status, code):
    node.machine.cards[1]["files"][name] = content
    assert node.health().faults() == only(status, code, node.machine.uuid(1))


def test_counts_that_cannot_be_read_are_not_a_pass(node):
    node.machine.cards[1]["files"]["ras/umc_err_count"] = "Query currently inaccessible"
    node.machine.cards[1]["files"]["ras/gpu_vram_bad_pages"] = "1 page"
    report = node.health("--require", "ecc,remap")
    assert report.faults() == [("error", "unreadable", node.machine.uuid(1))] * 2


def test_the_link_that_counts_is_the_one_to_the_slot(node):
    node.machine.cards[1]["width"] = 8
    assert node.health().faults() == [("fail", "pcie-narrow", node.machine.uuid(1))]


def test_replays_are_judged_by_their_rise(node):
    node.health()
    node.machine.cards[0]["files"]["pcie_replay_count"] = 500
    assert node.health(after=60).faults() == [("warn", "pcie-replays", node.machine.uuid(0))]


def test_only_a_process_that_holds_its_memory_makes_a_gpu_busy(node):
    node.machine.files |= {"sys/class/kfd/kfd/proc/77/vram_1001": 0, "sys/class/kfd/kfd/proc/77/vram_1002": GIB}
    node.machine.files["proc/77/comm"] = "train"
    finding = node.health().the(code="gpu-in-use")
    assert finding["device"] == node.machine.uuid(1)
    assert "train" in finding["cause"]


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("amdgpu: {14}socket: 1, die: 0, 2 new uncorrectable hardware errors detected in umc block", "fail"),
        ("amdgpu: uncorrectable hardware error(ERREVENT_ATHUB_INTERRUPT) detected!", "fail"),
        ("amdgpu: RAS records:300 exceed threshold:256", "fail"),
        ("GPU reset(2) failed", "fail"),
        ("amdgpu: GPU reset begin!", "warn"),
        ("amdgpu: ring sdma0 timeout, signaled seq=4, emitted seq=6", "warn"),
        ("amdgpu: socket: 1, die: 1, 0 uncorrectable hardware errors detected in total in umc block", None),
        ("amdgpu: 3 correctable hardware errors detected in umc block", None),
        ("amdgpu: [gfxhub0] no-retry page fault (src_id:0 ring:0 vmid:3 pasid:32770)", None),
        ("amdgpu: Process information: process GPU reset begin pid 7 thread x pid 7", None),
    ],
)
def test_the_kernel_log_is_judged(node, line, status):
    node.machine.amdgpu(1, line)
    code = "amdgpu-fatal" if status == "fail" else "amdgpu-warning"
    assert node.health().faults() == only(status, code, node.machine.uuid(1))


def test_the_fault_of_a_gpu_that_is_withheld_is_not_ours(node):
    node.machine.cards[0]["has_render_node"] = False
    node.machine.cards[0]["files"]["ras/umc_err_count"] = "ue: 2\nce: 0"
    node.machine.amdgpu(0, "amdgpu: device lost from bus!")
    report = node.health()
    assert report.faults() == []
    assert "renderD128 is absent" in report.the(code="gpu-not-ours")["cause"]
    assert report.the(code="xid-not-ours")


@pytest.mark.parametrize(
    ("change", "status", "code"),
    [
        ({"driver": None}, "fail", "gpu-unclaimed"),
        ({"on_bus": False}, "fail", "gpu-lost"),
        ({"partitions": 0}, "error", "gpu-unusable"),
        ({"driver": "vfio-pci"}, None, None),
    ],
)
def test_a_card_that_rocm_lacks_is_accounted_for(node, change, status, code):
    node.machine.cards[1] |= change
    node.machine.files["dev/dri/renderD129"] = ""
    assert [fault[:2] for fault in node.health().faults()] == ([(status, code)] if status else [])


def test_without_dev_kfd_nothing_passes(node):
    node.machine.has_kfd = False
    report = node.health()
    assert report.verdict == "incomplete"
    assert "/dev/kfd is absent" in report.the(code="no-gpu")["cause"]


@pytest.mark.parametrize("integrated", [False, True])
def test_a_radeon_beside_nvidias_gpus_is_not_judged(node, build_dir, integrated):
    node.machine = AmdMachine(node.machine.folder, build_dir, cards=0, nvidia_gpus=2)
    node.machine.cards = [radeon(0, integrated) | {"width": 1}]
    node.machine.amdgpu(0, "amdgpu: GPU Recovery Failed: -22")
    report = node.health("--expect-gpus", "2")
    assert report.verdict == "pass"
    assert "0000:c8" not in report.stdout
    # Nor does it stand in for them once they have left the bus.
    node.machine.gpus.clear()
    node.machine.cuda_order.clear()
    assert node.health().faults() == [("error", "no-gpu", None)]


def test_alone_a_radeon_card_is_a_gpu_and_an_integrated_one_is_not(node):
    node.machine.cards = [radeon(0, integrated=True)]
    assert node.health().faults() == [("warn", "no-gpu", None)]
    node.machine.cards.append(radeon(1) | {"width": 1})
    report = node.health()
    assert report.faults() == []
    assert report.the("clocks")["device"] == "GPU-0000:d0:00.0"


def test_instincts_beside_nvidias_gpus_are_not_passed_in_silence(node, build_dir):
    node.machine = AmdMachine(node.machine.folder, build_dir, cards=1, nvidia_gpus=2)
    assert "GPUVET_VENDOR" in node.health().the(status="error", code="gpu-unusable")["cause"]
    assert node.health(GPUVET_VENDOR="nvidia").faults() == []
    assert node.health(GPUVET_VENDOR="amd").the("ecc")["device"] == node.machine.uuid(0)
    refused = node.run(GPUVET_VENDOR="adm")
    assert refused.returncode == 2
    assert "did you mean 'amd'" in refused.stderr


def test_node_info_needs_no_rocm_smi(node, gpuvet):
    node.machine.cards.append(radeon(2))
    done = gpuvet("node", "info", "--json", "--output-dir", "out", env=node.machine.environment(PATH=gpuvet.folder))
    document = json.loads(done.stdout)
    assert (document["Accelerator"]["gpu_count"], document["Accelerator"]["rocm_info"]) == (2, None)
    assert document["gpuvet"]["topology"]["gpu_to_gpu"] == [["X", "XGMI"], ["XGMI", "X"]]
    expected = {"uuid": node.machine.uuid(1), "serial": "692231001", "vbios": "113-D67301-063", "index": 1}
    expected |= {"architecture": "gfx90a", "memory_bytes": 64 * GIB}
    assert expected.items() <= document["gpuvet"]["gpus"][1].items()


def test_the_monitor_gives_each_sensor_in_its_own_unit(node, gpuvet):
    # As on an MI300, which has no sensor at its edge.
    node.machine.cards[1]["files"] |= {f"{HWMON}/temp1_input": None, f"{HWMON}/power1_input": 250_000_000}
    node.machine.cards[1]["files"] |= {"gpu_busy_percent": 97, "mem_busy_percent": None}
    done = gpuvet("node", "monitor", "--interval", "0.1", "--duration", "0.2", env=node.machine.environment())
    assert done.returncode == 0, done.stderr
    row = json.loads(done.stdout.splitlines()[-1])
    expected = {"gpu_temperature:0": 41, "gpu_temperature:1": 47, "gpu_mem_temperature:1": 52, "gpu_usage:1": 97}
    expected |= {"gpu_power:0": 42, "gpu_power:1": 250, "gpu_power_limit:0": 300, "gpu_sm_clock:0": 800}
    expected |= {"gpu_mem_total:0": 64 * GIB, "gpu_corrected_ecc:0": 4, "gpu_uncorrected_ecc:0": 0}
    assert expected.items() <= row.items()
    assert row.get("gpu_mem_usage:1") is None
    _, url = start_exporter(gpuvet, env=node.machine.environment())
    deadline = time.monotonic() + 30
    while not (power := series(fetch(f"{url}/metrics"), "DCGM_FI_DEV_POWER_USAGE")):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    assert [value for labels, value in power.items() if 'device="amdgpu1"' in labels] == [250]


def test_check_cannot_pass_a_gpu_that_it_cannot_measure(node, build_dir, tmp_path):
    gpuvet = copy_of_build(build_dir, tmp_path, without=["hip", "host"])
    (tmp_path / "tree/libexec/gpuvet/hip.json").unlink(missing_ok=True)
    checked = Checked(gpuvet("check", "--output-dir", "out", env=node.machine.environment()), tmp_path / "out")
    assert checked.outcome == ("incomplete", 3)
    for check in ("tensor-flops:burst", "gpu-stream", "mem-bw"):
        assert "install hipcc" in checked.the(code="not-measured", check=check, device=node.machine.uuid(1))["cause"]

    node.machine.cards[0]["files"]["ras/gfx_err_count"] = "ue: 1\nce: 0"
    checked = Checked(gpuvet("check", "--output-dir", "bad", env=node.machine.environment()), tmp_path / "bad")
    assert checked.outcome == ("fail", 1)
    assert "1 in gfx" in checked.the(status="fail")["message"]


@pytest.mark.parametrize(("factor", "outcome"), [(1, ("incomplete", 3)), (0.7, ("fail", 1))])
def test_check_judges_the_figures_that_it_can_get(node, build_dir, tmp_path, factor, outcome):
    """The simulated worker stands in for the hip worker."""
    gpuvet = copy_of_build(build_dir, tmp_path, without=["hip", "host"])
    simulation = Simulation(gpuvet, build_dir)
    for number, gpu in enumerate(simulation.machine.gpus):
        gpu.update(uuid=node.machine.uuid(number), link_generation=4)
    simulation.offered = {"gpu-stream", "mem-bw"}
    simulation.set(host_to_gpu=26, gpu_to_host=26)
    simulation.scale("memory_read", factor, gpu=1)
    simulation.environment()
    env = node.machine.environment(GPUVET_WORKER_PATH=simulation.folder, LD_LIBRARY_PATH=simulation.folder)
    checked = Checked(gpuvet("check", "--budget", "5m", "--output-dir", "out", env=env), tmp_path / "out")
    assert checked.outcome == outcome
    assert {finding["check"] for finding in checked.findings(status="error")} == {"tensor-flops:burst"}
    assert [finding["device"] for finding in checked.findings(status="fail")] == [node.machine.uuid(1)] * (factor < 1)
    assert checked.the(check="mem-bw/h2d_bw", device=node.machine.uuid(0))["status"] == "pass"
